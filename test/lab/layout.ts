/** Every name, folder and address that the lab owns. Nothing outside them is touched. */

/** Downloads and images. They outlive `lab down`, and can be deleted at any time when no lab is up. */
export const CACHE = '/var/cache/replank-lab';
/** Everything about the lab that is up. */
export const STATE = '/var/lib/replank-lab';
/** The name of the hub's network namespace and of the parent cgroup, and the prefix of each node's namespace. */
export const OWNER = 'replank-lab';

export const ROOTFS = `${CACHE}/rootfs`;
export const ADMIN_KUBECONFIG = `${STATE}/admin.kubeconfig`;
export const CLUSTERS_FILE = `${STATE}/clusters.yaml`;

export const HUB = '10.77.0.1';
export const API_ENDPOINT = `${HUB}:6443`;
export const MIRROR_PORT = 5000;
export const REGISTRY = `${HUB}:${MIRROR_PORT}`;
export const CLOUD_PORT = 4566;
/** The stack of `lab deploy` listens here once it is up, and has written how to reach it to the file. */
export const DEPLOYED_PORT = 4567;
export const DEPLOYMENT_FILE = `${STATE}/deployment.json`;
export const PROXY_PORT = 3128;

export const CLUSTER = 'lab';
export const ACCOUNT = '111122223333';
export const REGION = 'us-east-1';
export const TARGET_GROUP = `arn:aws:elasticloadbalancing:${REGION}:${ACCOUNT}:targetgroup/lab-api/0123456789abcdef`;
export const GROUPS = { 'control-plane': 'lab-control-plane', worker: 'lab-workers' } as const;
export type Role = keyof typeof GROUPS;

export const FROM = 'v1.33.4';
export const TO = 'v1.34.3';
export const VERSIONS = ['v1.31.4', 'v1.32.3', FROM, 'v1.34.0', TO];

/** The machine image that boots a node of this version. */
export const amiOf = (version: string) => `ami-${Buffer.from(version).toString('hex').padStart(17, '0')}`;
