import { existsSync } from 'node:fs';
import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { COMPONENTS, KUBERNETES_COMPONENTS } from '../../core/kubeadm/components.ts';
import { kubectl, replank } from './commands.ts';
import { down } from './down.ts';
import { makeSiteCertificate, trustSite } from './download-site.ts';
import {
  API_ENDPOINT,
  CLOUD_PORT,
  CLUSTER,
  DEPLOYED_PORT,
  DEPLOYMENT_FILE,
  FROM,
  HUB,
  PROXY_PORT,
  REGISTRY,
  ROOTFS,
  STATE,
  VERSIONS,
} from './layout.ts';
import { addDecoyInterface, createHub } from './network.ts';
import { init, join } from './node/kubeadm.ts';
import { boot, onNode, reserve } from './node/machine.ts';
import { register } from './registration.ts';
import { HAPROXY_CONFIG } from './servers/balancer.ts';
import { startServer, typescript } from './servers/start.ts';
import { startExternalEtcd } from './shapes/external-etcd.ts';
import { age, FIELD_CONFIGURATION, gatherForField, withContainerd2 } from './shapes/field.ts';
import { useOldEtcd } from './shapes/old-etcd.ts';
import { startSshd } from './ssh.ts';
import { gatherSupplies } from './supplies/index.ts';
import { releaseFolder } from './supplies/kubernetes.ts';

export interface Shape {
  controlPlanes?: number;
  workers?: number;
  version?: string;
  /** A cluster like one that has lived for three years, or a single node in a virtual machine with cgroup v2. */
  shape?: 'field' | 'guest';
  /** Once the cluster is up, haproxy gives way to a load balancer that behaves as a Network Load Balancer does. */
  balancer?: 'nlb';
  /** Fields of `etcd.local` in kubeadm's configuration. */
  localEtcd?: object;
  /** Fields of kubeadm's configuration, and a script that gives each node the files that those name. */
  configured?: { configuration: object; script: string };
  /** The first node's hostname is not its Node's name, and its default route leaves by a second interface. */
  misleading?: boolean;
  /** Nodes reach the API by this name, which /etc/hosts gives the first node's address. */
  endpointName?: string;
  /** In place of a stacked etcd 3.5: three members outside the cluster, or a stacked 3.4. */
  etcd?: 'external' | '3.4';
  /** replank's functions reach the API themselves, with no relay. */
  isPublic?: boolean;
  /** Every node runs sshd. */
  ssh?: boolean;
  /** The cluster is as a new user has it: no RBAC, no tags and no clusters file. */
  unregistered?: boolean;
}

const server = (name: string) => typescript(new URL(`./servers/${name}.ts`, import.meta.url));

/** Stands in for `cdk deploy`. From then on the lab's AWS endpoint leads to the stack of this clusters file. */
export async function deploy(file: string) {
  if (existsSync(DEPLOYMENT_FILE)) throw new Error('The lab has a deployment already. Start a fresh lab for another.');
  await startServer('deployment', [...server('deployment'), resolve(file)], `127.0.0.1:${DEPLOYED_PORT}`);
}

export async function up(shape: Shape = {}, say: (text: string) => void = () => {}) {
  const isGuest = shape.shape === 'guest';
  const {
    controlPlanes = 3,
    workers = 2,
    version = FROM,
  } = isGuest ? { ...shape, controlPlanes: 1, workers: 0 } : shape;
  await down();
  const versions = VERSIONS.slice(VERSIONS.indexOf(version));
  const { olderEtcd, newerEtcd } = await gatherSupplies(versions, say);
  const field = shape.shape === 'field' ? await gatherForField(versions) : undefined;

  await mkdir(`${STATE}/bin`, { recursive: true, mode: 0o700 });
  await symlink(`${releaseFolder(version)}/bin/kubectl`, `${STATE}/bin/kubectl`);
  await createHub();
  await writeFile(`${ROOTFS}/etc/haproxy/haproxy.cfg`, HAPROXY_CONFIG);
  await startServer('balancer', ['chroot', ROOTFS, 'haproxy', '-db', '-f', '/etc/haproxy/haproxy.cfg'], API_ENDPOINT);
  const usesDefaultSettings = shape.ssh || shape.unregistered;
  if (usesDefaultSettings) await makeSiteCertificate();
  await startServer('mirror', server('mirror'), REGISTRY);
  if (field) await startServer('proxy', server('proxy'), `${HUB}:${PROXY_PORT}`);

  const first = reserve('control-plane', version, isGuest);
  const others = Array.from({ length: controlPlanes - 1 }, () => reserve('control-plane', version));
  const pool = Array.from({ length: workers }, () => reserve('worker', version));
  const nodes = [first, ...others, ...pool];
  say(`Booting ${nodes.map(({ name }) => name).join(', ')} at ${version}, etcd ${olderEtcd}`);
  const firstBuild = isGuest ? await withContainerd2() : { hostname: shape.misleading ? 'short' : undefined };
  const buildOf = field ?? ((index: number) => (index === 0 ? firstBuild : {}));
  await Promise.all(nodes.map((node, index) => boot(node, buildOf(index))));
  if (usesDefaultSettings) await Promise.all(nodes.map(trustSite));
  if (shape.ssh) await startSshd(nodes, say);
  if (shape.misleading) await addDecoyInterface(first.name);

  const { endpointName } = shape;
  for (const node of endpointName ? nodes : [])
    await onNode(node, ['sh', '-c', `echo ${first.address} ${endpointName} >> /etc/hosts`]);
  const { configured } = shape;
  for (const node of configured ? nodes : []) await onNode(node, ['sh', '-c', configured.script]);
  say(`kubeadm init on ${first.name}`);
  const stacked = async () => ({
    local: {
      imageTag: shape.etcd === '3.4' ? await useOldEtcd([first, ...others]) : olderEtcd,
      ...shape.localEtcd,
    },
  });
  const etcd = shape.etcd === 'external' ? await startExternalEtcd([first, ...others]) : await stacked();
  await init(
    first,
    { etcd, ...(field && FIELD_CONFIGURATION), ...configured?.configuration },
    endpointName && `${endpointName}:6443`,
  );
  for (const node of others) {
    say(`kubeadm join on ${node.name}`);
    await join(node);
  }
  await Promise.all(pool.map(join));
  if (field) {
    say('Installing packages, and making the edits of three years');
    await age(nodes);
  }
  await startServer('cloud', [...server('cloud'), JSON.stringify(shape)], `127.0.0.1:${CLOUD_PORT}`);
  if (!shape.unregistered) await register(newerEtcd, { isPublic: shape.isPublic, inPlace: Boolean(field) });

  say('Waiting for the cluster to be healthy');
  const system = ['--namespace=kube-system', '--timeout=180s'];
  await kubectl(['wait', '--for=condition=Ready', 'nodes', '--all', '--timeout=180s']);
  for (const node of [first, ...others]) {
    for (const component of shape.etcd === 'external' ? KUBERNETES_COMPONENTS : COMPONENTS) {
      await kubectl(['wait', ...system, '--for=create', `pod/${component}-${node.name}`]);
    }
  }
  await kubectl(['rollout', 'status', ...system, 'daemonset/kube-proxy', 'deployment/coredns']);
  await kubectl(['wait', ...system, '--for=condition=Ready', 'pods', '--all']);
  // The first command has CDK synthesize the stack, as a deployment would have.
  if (!shape.unregistered) await replank(['status', CLUSTER]);
  return { olderEtcd, newerEtcd };
}
