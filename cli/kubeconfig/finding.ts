import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { decodeText, readBytes } from '../../cdk/input/text.ts';
import { Refused } from '../../core/run/errors.ts';
import type { Options } from '../invocation.ts';
import { asName } from '../names.ts';

const REMEDY = 'Name a kubeconfig with --kubeconfig.';
const MAX_MEBIBYTES = 16;

type KubeconfigOptions = Pick<Options, 'kubeconfig' | 'context'>;

function load(path: string) {
  const text = decodeText(readBytes(path, REMEDY, MAX_MEBIBYTES));
  const config = new KubeConfig();
  try {
    if (text.trim()) config.loadFromString(text, { onInvalidEntry: 'filter' });
    config.makePathsAbsolute(dirname(resolve(path)));
  } catch {
    // The parser's error is not shown, because it quotes the nearby lines, which may hold the credential.
    throw new Refused(`${path} is not a valid kubeconfig. \`kubectl config view\` says what is wrong with it.`);
  }
  return config;
}

function filesOf(named?: string) {
  if (named !== undefined) return [named];
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  if (listed.length === 0) return [join(homedir(), '.kube', 'config')].filter(existsSync);
  return listed.some(existsSync) ? listed.filter(existsSync) : listed;
}

/**
 * The kubeconfig that kubectl would use, or nothing if there is none. client-node's own search would refuse files that
 * share a name, where kubectl takes the first, and would fall back on localhost:8080.
 */
export function findKubeconfig({ kubeconfig, context }: KubeconfigOptions) {
  const files = filesOf(kubeconfig);
  if (files.length === 0) {
    if (context === undefined) return undefined;
    throw new Refused(`There is no kubeconfig to find the context "${context}" in. ${REMEDY}`);
  }
  const parts = files.map(load);
  const contexts = parts.flatMap((part) => part.contexts);
  const names = [...new Set(contexts.map(({ name }) => name))];
  const where = files.join(', ');
  if (names.length === 0) throw new Refused(`There is no context in ${where}. ${REMEDY}`);

  const current = parts.find((part) => part.currentContext)?.currentContext;
  const wanted = context ?? current ?? (names.length === 1 ? names[0] : undefined);
  const currentContext = names.find((name) => String(name) === String(wanted));
  if (currentContext === undefined) {
    const what = wanted === undefined ? 'current context' : `context "${wanted}"`;
    throw new Refused(`There is no ${what} in ${where}. Give --context one of ${names.join(', ')}.`);
  }
  const config = new KubeConfig();
  const [clusters, users] = [parts.flatMap((part) => part.clusters), parts.flatMap((part) => part.users)];
  config.loadFromOptions({ clusters, users, contexts, currentContext });
  const server = config.getCurrentCluster()?.server;
  if (!server || !/^https?:\/\//.test(server) || !URL.canParse(server))
    throw new Refused(
      `The context "${wanted}" in ${where} has no server's URL. Correct it, or give --context another.`,
    );
  // Messages show only `origin`, because the rest of the URL may hold a password.
  return { config, server, origin: new URL(server).origin, context: String(currentContext) };
}
export type Kubeconfig = NonNullable<ReturnType<typeof findKubeconfig>>;

export function requireKubeconfig(options: KubeconfigOptions) {
  const found = findKubeconfig(options);
  if (!found) throw new Refused(`KUBECONFIG is not set, and there is no ~/.kube/config. ${REMEDY}`);
  return found;
}

/** A cluster's name for output and for storage, from the name that the kubeconfig has for it. */
export const clusterNameIn = ({ config }: Kubeconfig) => asName(String(config.getCurrentCluster()?.name)) || 'cluster';
