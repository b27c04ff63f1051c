import { execa } from 'execa';
import { HUB, OWNER } from './layout.ts';

export const namespacePath = (name = OWNER) => `/run/netns/${name}`;
export const namespaceOf = (node: string) => `${OWNER}-${node}`;

/** The prefix that runs a command on the lab's network. `ip netns exec` would hide the cgroups from it. */
export const ON_HUB = ['nsenter', `--net=${namespacePath()}`] as const;

export const addressOf = (slot: number) => `10.77.0.${slot}`;
export const podRangeOf = (slot: number) => `10.244.${slot}.0/24`;

async function createNamespace(name: string) {
  await execa('ip', ['netns', 'add', name]);
  await execa('nsenter', [`--net=${namespacePath(name)}`, 'sh', '-c', 'echo 1 > /proc/sys/net/ipv4/ip_forward']);
}

const ip = (namespace: string, commands: string[]) =>
  execa('ip', ['-netns', namespace, '-batch', '-'], { input: `${commands.join('\n')}\n` });

/** The hub holds the bridge and routes between the nodes' pod ranges. It has no route out. */
export async function createHub() {
  await createNamespace(OWNER);
  await ip(OWNER, [
    'link set lo up',
    // A bridge otherwise takes its address from its ports, and changes it when a node goes.
    'link add br0 address 02:77:00:00:00:01 type bridge',
    `address add ${HUB}/24 dev br0`,
    'link set br0 up',
  ]);
}

export async function connect(node: string, slot: number) {
  const namespace = namespaceOf(node);
  await createNamespace(namespace);
  await ip(OWNER, [
    `link add ${node} type veth peer name eth0 netns ${namespace}`,
    `link set ${node} master br0 up`,
    `route replace ${podRangeOf(slot)} via ${addressOf(slot)}`,
  ]);
  await ip(namespace, [
    'link set lo up',
    // A reused address keeps its hardware address, so that no neighbour has to forget the old one.
    `link set eth0 address 02:77:00:00:00:${slot.toString(16).padStart(2, '0')} up`,
    `address add ${addressOf(slot)}/24 dev eth0`,
    `route add default via ${HUB}`,
  ]);
}

/** The port of a virtual machine. */
export const addTap = (node: string, slot: number) =>
  ip(OWNER, [
    `tuntap add ${node} mode tap`,
    `link set ${node} master br0 up`,
    `route replace ${podRangeOf(slot)} via ${addressOf(slot)}`,
  ]);

/** Gives a node a second interface with the best default route, which is the one kubeadm picks when left to guess. */
export const addDecoyInterface = (node: string) =>
  ip(namespaceOf(node), [
    'link add eth1 type veth peer name eth1-end',
    'link set eth1-end up',
    'link set eth1 up',
    'address add 10.78.0.2/24 dev eth1',
    `route add 10.244.0.0/16 via ${HUB}`,
    `route add 10.96.0.0/12 via ${HUB}`,
    'route replace default via 10.78.0.1',
  ]);

export async function disconnect(node: string) {
  await ip(OWNER, [`link delete ${node}`]);
  await execa('ip', ['netns', 'delete', namespaceOf(node)]);
}

export const setLink = (node: string, state: 'up' | 'down') => ip(OWNER, [`link set ${node} ${state}`]);
