import { readFile, writeFile } from 'node:fs/promises';
import { parse, stringify } from 'yaml';
import { RELAY } from '../../local/simulator/private-endpoint.ts';
import { kubectl, replank } from './commands.ts';
import { cutOffFile } from './faults.ts';
import * as lab from './layout.ts';
import { SSH } from './node/guest.ts';
import { machines, RUNC } from './node/machine.ts';

export const KUBECONFIG = `${lab.STATE}/replank.kubeconfig`;
export const BINARIES = `http://${lab.REGISTRY}/release/{version}/bin/linux/{arch}/{name}`;

/** runc needs no network, so it is told when a node has none. */
const IN_CONTAINER = [
  'sh',
  '-c',
  '[ ! -e "$0" ] || exit 255; exec "$@"',
  cutOffFile('{instance}'),
  ...RUNC,
  'exec',
  '{instance}',
  'sh',
  '-ac',
  '. /etc/environment; exec "$0"',
];

export const localSettings = () => ({
  kubeconfig: KUBECONFIG,
  nodeCommand: machines().some(({ isGuest }) => isGuest) ? [...SSH, '{address}'] : IN_CONTAINER,
  cloudEndpoint: `http://127.0.0.1:${lab.CLOUD_PORT}`,
  uploadAddress: lab.HUB,
});

/** Does what a user does to bring a cluster under replank: applies its RBAC, and describes the cluster. */
export async function register(etcdImageTag: string, { isPublic = false, inPlace = false }) {
  await kubectl(['apply', '-f', '-'], String((await replank(['rbac', '--surge-single-replicas'])).stdout));
  const secret = ['--namespace=kube-system', 'secret/replank'];
  await kubectl(['wait', ...secret, '--for=jsonpath={.data.token}', '--timeout=60s']);
  const token = Buffer.from(await kubectl(['get', ...secret, '-o=jsonpath={.data.token}']), 'base64').toString();
  const kubeconfig = parse(await readFile(lab.ADMIN_KUBECONFIG, 'utf8'));
  kubeconfig.users[0].user = { token };
  await writeFile(KUBECONFIG, stringify(kubeconfig));

  const amis = Object.fromEntries(lab.VERSIONS.map((version) => [version, lab.amiOf(version)]));
  const workers = {
    autoScalingGroup: lab.GROUPS.worker,
    ...(inPlace ? { strategy: 'in-place' } : { instanceRole: 'lab-node', amis }),
  };
  const cluster = {
    account: lab.ACCOUNT,
    region: lab.REGION,
    kubeconfigSecret: 'replank/lab',
    // Its thread is on the lab's network, as a function in a VPC is on the cluster's.
    relay: isPublic ? undefined : { ...RELAY, endpoint: kubeconfig.clusters[0].cluster.server },
    binaries: BINARIES,
    allowConfigurationChanges: true,
    imageRepositories: [`${lab.REGISTRY}/second`],
    targetGroups: [lab.TARGET_GROUP],
    etcdImageTags: Object.fromEntries(['v1.34.0', lab.TO].map((version) => [version, etcdImageTag])),
    pools: machines().some(({ role }) => role === 'worker') ? { workers } : {},
    local: localSettings(),
  };
  await writeFile(lab.CLUSTERS_FILE, stringify({ clusters: { [lab.CLUSTER]: cluster } }));
}
