import { setTimeout as sleep } from 'node:timers/promises';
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
import { NEW_BINARIES, RACES, type Race, type Side, SSM_DELAY_SECONDS } from './races.ts';

/** For the pulls' writes to reach the disk, and the new cluster to come to rest. */
const SETTLING_MS = 5000;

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
async function race(name: Race, side: Side, say: (text: string) => void) {
  const { controlPlanes, isBroken } = RACES[name];
  try {
    const { newerEtcd } = await up({ controlPlanes, workers: 0, isPublic: true }, say);
    if (isBroken) for (const node of machines()) serveBroken(node.name, `kube-apiserver:${TO}`);
    await supply(newerEtcd);
    await sleep(SETTLING_MS);
    say(`${side} starts`);
    const referee = typescript(new URL('./referee.ts', import.meta.url));
    return JSON.parse(String((await onHub([...referee, name, side], { stderr: 'inherit' })).stdout));
  } finally {
    await down();
  }
}

function missedIn(name: Race, { kubeadm, replank }) {
  const targets = {
    'control-plane': {
      'five times as fast': kubeadm.seconds >= 5 * replank.seconds,
      'no failed write': replank.failedWrites === 0,
    },
    single: { 'down for half as long': kubeadm.downSeconds >= 2 * replank.downSeconds },
    recovery: { 'eight times as fast': kubeadm.seconds >= 8 * replank.seconds },
  }[name];
  return Object.entries({ ...targets, 'no lost write': replank.lostWrites === 0 }).flatMap(([target, isMet]) =>
    isMet ? [] : target,
  );
}

export async function sideBySide(name: Race, say: (text: string) => void, only?: Side) {
  requireRoot();
  if (only) return { [only]: await race(name, only, say) };
  const sides = { kubeadm: await race(name, 'kubeadm', say), replank: await race(name, 'replank', say) };
  const timesAsFast = Number((sides.kubeadm.seconds / sides.replank.seconds).toFixed(2));
  return { ...sides, timesAsFast, ssmDelaySeconds: SSM_DELAY_SECONDS, missed: missedIn(name, sides) };
}
