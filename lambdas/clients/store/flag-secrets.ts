/** A password in a request's flags is either encrypted as soon as replank receives it, or stays in Secrets Manager. */

import {
  type ConfigurationChange,
  ENCRYPTED_VALUE,
  flagSecretsPrefixOf,
  SECRET_REFERENCE,
} from '../../../core/api/configuration-change.ts';
import type { UpgradeRequest } from '../../../core/api/request.ts';
import { maskValue } from '../../../core/policy/masking.ts';
import { StepFailed } from '../../../core/run/errors.ts';
import type { Run } from '../../../core/run/run.ts';
import { readSecret } from '../aws/secrets.ts';
import { decrypt, encrypt } from './encryption.ts';

const SECTIONS = ['etcd', 'apiServer', 'controllerManager', 'scheduler'] as const;

async function mapFlagValues<T extends { configuration?: ConfigurationChange }>(
  request: T,
  map: (value: string, flag: string) => Promise<string>,
): Promise<T> {
  if (!request.configuration) return request;
  const configuration = structuredClone(request.configuration);
  for (const extraArgs of SECTIONS.map((section) => configuration[section]?.extraArgs ?? {})) {
    for (const [flag, given] of Object.entries(extraArgs)) {
      if (given !== null)
        extraArgs[flag] = Array.isArray(given)
          ? await Promise.all(given.map((each) => map(each, flag)))
          : await map(given, flag);
    }
  }
  return { ...request, configuration };
}

/** Encrypts each flag value that a plan would mask. The other values appear in the plan's diff, and stay readable. */
export const withFlagsEncrypted = <T extends UpgradeRequest>(request: T) =>
  mapFlagValues(request, async (value, flag) => {
    const isSafe =
      ENCRYPTED_VALUE.test(value) || value.replace(SECRET_REFERENCE, '') === '' || maskValue(flag, value) === value;
    return isSafe ? value : encrypt(value, `${request.cluster} ${flag}`);
  });

async function readFlagSecret(name: string, cluster: string, flag: string) {
  if (!name.startsWith(flagSecretsPrefixOf(cluster)))
    throw new StepFailed(
      `--${flag} refers to the secret "${name}", and replank reads only those whose names begin with ${flagSecretsPrefixOf(cluster)}.`,
    );
  const value = (await readSecret(name))?.replace(/\r?\n$/, '');
  if (!value || /\p{Cc}/u.test(value))
    throw new StepFailed(`The secret "${name}", to which --${flag} refers, is missing, empty or more than one line.`);
  return value;
}

/** Decrypts the intent's flag values. `secrets` are those that came from Secrets Manager, and must never be shown. */
export async function revealFlags({ intent, request: { cluster }, settings }: Run) {
  const secrets: string[] = [];
  const secretFlags: string[] = [];
  // The plan blocks a configuration change that is not allowed, so that request must not read any secret.
  if (!settings.allowConfigurationChanges) return { intent, secrets, secretFlags };
  const revealed = await mapFlagValues(intent, async (stored, flag) => {
    let value = await decrypt(stored, `${cluster} ${flag}`);
    for (const [reference, name = ''] of value.matchAll(SECRET_REFERENCE)) {
      const secret = await readFlagSecret(name, cluster, flag);
      secrets.push(secret);
      secretFlags.push(flag);
      value = value.replace(reference, () => secret);
    }
    return value;
  });
  return { intent: revealed, secrets, secretFlags };
}
