import { randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import type { ClusterEntry } from '../../cdk/clusters-file.ts';
import type { Environment } from '../environment.ts';
import { ServiceError } from '../service-error.ts';
import type { Template } from '../template.ts';
import { action, type JsonService } from './json-service.ts';

/** A generated secret is saved in the stack's folder, because the data stored there cannot be read without it. */
async function generated(file: string) {
  await writeFile(file, randomBytes(32).toString('hex'), { flag: 'wx', mode: 0o600 }).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EEXIST') throw error;
    },
  );
  return readFile(file, 'utf8');
}

/** Secrets Manager, with the stack's own secrets, the clusters' kubeconfigs, and the environment's further secrets. */
export async function secrets(
  template: Template,
  clusters: ClusterEntry[],
  environment: Environment,
  folder: string,
): Promise<JsonService> {
  const own = new Map<string, string>();
  for (const { id, arn } of template.all('AWS::SecretsManager::Secret', z.object({})))
    own.set(arn, await generated(join(folder, `${id}.secret`)));
  return {
    GetSecretValue: action({ SecretId: z.string() }, async ({ SecretId }) => {
      const cluster = clusters.find(({ settings }) => settings.kubeconfigSecret === SecretId);
      const SecretString = cluster
        ? await environment.kubeconfig(cluster.name)
        : (own.get(SecretId) ?? environment.secrets?.get(SecretId));
      if (SecretString === undefined) throw new ServiceError('ResourceNotFoundException', SecretId);
      return { SecretString };
    }),
  };
}
