import { existsSync } from 'node:fs';
import { execa, type Options } from 'execa';
import { ADMIN_KUBECONFIG, CLOUD_PORT, CLUSTERS_FILE, REGION, STATE } from './layout.ts';
import { ON_HUB } from './network.ts';
import { typescript } from './servers/start.ts';

/** Runs a command on the lab's network, as the cluster's administrator, with the lab's cloud standing in for AWS. */
export function onHub(command: string[], options: Options = {}) {
  if (!existsSync(ADMIN_KUBECONFIG)) throw new Error('No lab is up. Run `npm run lab -- up`.');
  const env = {
    KUBECONFIG: ADMIN_KUBECONFIG,
    XDG_STATE_HOME: `${STATE}/state`,
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    KUBECACHEDIR: `${STATE}/kubectl-cache`,
    PATH: `${STATE}/bin:${process.env.PATH}`,
    AWS_ACCESS_KEY_ID: 'lab',
    AWS_SECRET_ACCESS_KEY: 'lab',
    AWS_REGION: REGION,
    AWS_ENDPOINT_URL: `http://127.0.0.1:${CLOUD_PORT}`,
    AWS_EC2_METADATA_DISABLED: 'true',
    REPLANK_CLUSTERS: CLUSTERS_FILE,
    ...options.env,
  };
  return execa(ON_HUB[0], [ON_HUB[1], ...command], { ...options, env });
}

export const kubectl = async (args: string[], input?: string) =>
  String((await onHub(['kubectl', ...args], { input })).stdout);

export const replank = (args: string[], options: Options = {}) =>
  onHub([...typescript(new URL('../../cli/main.ts', import.meta.url)), '--local', ...args], options);
