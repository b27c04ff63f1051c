import { coversNode } from '../../../core/api/scope.ts';
import { readConfiguration } from '../../../core/kubeadm/kubeadm-config.ts';
import { compareVersions, KubernetesVersion, NEWEST_PATCH } from '../../../core/policy/version.ts';
import { StepFailed } from '../../../core/run/errors.ts';
import type { Run } from '../../../core/run/run.ts';
import type { Host } from '../../clients/run-command/host.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';

/** A node queries the source of binaries, since Lambda may be unable to reach it. */
async function newestOf(MINOR: string, SOURCE: string, hosts: Hosts, host?: Host) {
  if (!host)
    throw new StepFailed(
      `No control-plane node can be asked for the newest patch of ${MINOR}. Run \`replank doctor\`.`,
    );
  const newest = (await hosts.run(host, 'find-release', { SOURCE, MINOR })).offered.at(-1);
  if (!newest) throw new StepFailed(`${SOURCE} offers no release of ${MINOR}.`);
  return newest;
}

/** The version of the newest kubelet among these nodes. */
function newestKubeletOf(nodes: { kubelet: string }[]) {
  const newest = nodes
    .map(({ kubelet }) => kubelet)
    .sort(compareVersions)
    .at(-1);
  return /v1\.\d+\.\d+/.exec(newest ?? '')?.[0];
}

/** The full version that a run upgrades to. A roll keeps the version of its pools, which may be behind the control plane. */
export async function targetOf(
  { to, settings, intent }: Run,
  { configuration, nodes }: { configuration?: string; nodes: { pool?: string; kubelet: string }[] },
  hosts: Hosts,
  host?: Host,
) {
  const rolled = intent.kind === 'roll' ? nodes.filter((node) => coversNode(intent, node)) : [];
  const exact = KubernetesVersion.safeParse(to).data ?? newestKubeletOf(rolled);
  if (exact) return exact;
  if (to && to !== NEWEST_PATCH) return newestOf(to, settings.binaries, hosts, host);

  const named = readConfiguration(configuration).kubernetesVersion;
  const current = KubernetesVersion.safeParse(named).data;
  if (!current) throw new StepFailed(`kubeadm-config names the version "${named}", so the request has to name one.`);
  if (!to) return current;
  const newest = await newestOf(current.replace(/\.\d+$/, ''), settings.binaries, hosts, host);
  return compareVersions(newest, current) > 0 ? newest : current;
}
