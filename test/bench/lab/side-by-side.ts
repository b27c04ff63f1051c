import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { range } from 'es-toolkit';
import { execa } from 'execa';
import { stringify } from 'yaml';
import { onHub } from '../../lab/commands.ts';
import { down } from '../../lab/down.ts';
import { serveBroken } from '../../lab/faults.ts';
import { TO } from '../../lab/layout.ts';
import { machines, onNode } from '../../lab/node/machine.ts';
import { kubeadmConfig, setKubeadmConfig } from '../../lab/probes/cluster.ts';
import { BINARIES } from '../../lab/registration.ts';
import { typescript } from '../../lab/servers/start.ts';
import { requireRoot } from '../../lab/supplies/host.ts';
import { up } from '../../lab/up.ts';
import type { Conditions } from './races.ts';
import { NEW_BINARIES, RACES, type Side } from './races.ts';
import { storeObjects } from './stored-objects.ts';

/** For the pulls' writes to reach the disk, and the new cluster to come to rest. */
const SETTLING_MS = 5000;

/**
 * A real client has its own machine, and sees a connection close without waiting for the cluster's processors. What the
 * client's process starts, which includes both contenders, has the usual priority.
 */
const AHEAD_OF_THE_REST = ['chrt', '--reset-on-fork', '--other', '0', 'nice', '--adjustment=-20'];

/** Gives every node the target's binaries and images, and names the new etcd where kubeadm looks for it. */
async function supply(etcdTag: string) {
  const configuration = await kubeadmConfig();
  configuration.etcd.local.imageTag = etcdTag;
  await setKubeadmConfig(stringify(configuration));

  const url = BINARIES.replace('{version}', TO).replace('{arch}', 'any').replace('{name}', '$name');
  const script = `cd ${NEW_BINARIES}
    for name in kubeadm kubelet kubectl; do curl -sSfO ${url} && chmod +x $name; done
    cat > /run/images.yaml && ./kubeadm config images pull --config=/run/images.yaml && sync`;
  const input = stringify({ ...configuration, kubernetesVersion: TO });
  await Promise.all(machines().map((node) => onNode(node, ['sh', '-ec', script], { input })));
}

/** One side's run, on a fresh cluster that is the same for both. */
async function race(name: string, side: Side, { delay, busy }: Conditions, say: (text: string) => void) {
  const { finishLine, objects = 0, ...shape } = RACES[name];
  const loops = new AbortController();
  try {
    const { newerEtcd } = await up({ workers: 0, ...shape, isPublic: true }, say);
    if (finishLine === 'recovery') for (const node of machines()) serveBroken(node.name, `kube-apiserver:${TO}`);
    await supply(newerEtcd);
    await storeObjects(range(objects));
    await sleep(SETTLING_MS + objects / 5);
    for (const _ of busy ? cpus() : [])
      execa('sh', ['-c', 'while :; do :; done'], { cancelSignal: loops.signal, reject: false });
    say(`${side} starts`);
    const referee = [...AHEAD_OF_THE_REST, ...typescript(new URL('./referee.ts', import.meta.url))];
    return JSON.parse(String((await onHub([...referee, name, side, String(delay)], { stderr: 'inherit' })).stdout));
  } finally {
    loops.abort();
    await down();
  }
}

function missedIn(name: string, { kubeadm, replank }) {
  const withPeers = {
    'five times as fast': kubeadm.seconds >= 5 * replank.seconds,
    'no failed write': replank.failedWrites === 0,
  };
  const alone = { 'down for half as long': kubeadm.downSeconds >= 2 * replank.downSeconds };
  const targets = {
    nlb: withPeers,
    'control-plane': withPeers,
    single: alone,
    'single-large': alone,
    recovery: { 'eight times as fast': kubeadm.seconds >= 8 * replank.seconds },
  }[name];
  return Object.entries({ ...targets, 'no lost write': replank.lostWrites === 0 }).flatMap(([target, isMet]) =>
    isMet ? [] : target,
  );
}

export async function sideBySide(name: string, conditions: Conditions, say: (text: string) => void) {
  requireRoot();
  const run = (side: Side) => race(name, side, conditions, say);
  const only = RACES[name].finishLine === 'run' ? 'replank' : conditions.only;
  if (only) return { [only]: await run(only), ssmDelaySeconds: conditions.delay };
  const sides = { kubeadm: await run('kubeadm'), replank: await run('replank') };
  const timesAsFast = Number((sides.kubeadm.seconds / sides.replank.seconds).toFixed(2));
  return { ...sides, timesAsFast, ssmDelaySeconds: conditions.delay, missed: missedIn(name, sides) };
}
