/** Prepares the rehearsal that follows a plan, or says why there is none. */

import type { Finding, FindingCode } from '../../core/api/findings.ts';
import { asksForChange } from '../../core/api/scope.ts';
import { mapComponents } from '../../core/kubeadm/components.ts';
import { type Manifest, readManifest } from '../../core/kubeadm/manifest.ts';
import { followersFirst } from '../../core/policy/quorum.ts';
import { programsOf, whyNotRehearsable } from '../../core/rehearsal/programs.ts';
import { type Rehearsal, SWITCHED_OFF } from '../../core/rehearsal/rehearsal.ts';
import { knownKeyOf } from '../clients/run-command/channel.ts';
import type { Manifests } from './facts/control-plane-facts.ts';
import type { ManifestFacts, RenderedNode } from './facts/rendered-manifests.ts';

/** A rehearsal would only repeat these findings, or add load to a control plane that is not healthy. */
const FORBID_REHEARSAL: string[] = [
  'flag-rejected',
  'admission-plugin-unknown',
  'file-missing',
  'image-unavailable',
  'probe-hung',
  'component-unhealthy',
  'etcd-member-unhealthy',
  'etcd-alarm',
] satisfies FindingCode[];

const ETCD_TLS_FLAG = /^--((peer-)?((cert|key|trusted-ca)-file|client-cert-auth)|etcd-(ca|cert|key)file)=/;

/** The run that moves etcd to TLS issues its certificates only after the rehearsal. */
function withoutEtcdTls({ pod, container }: Manifest) {
  const command = container.command.filter((word) => !ETCD_TLS_FLAG.test(word));
  return readManifest(JSON.stringify({ ...pod, spec: { ...pod.spec, containers: [{ ...container, command }] } }));
}

export const restartsComponents = ({ controlPlane, laterHops, intent }: ManifestFacts) =>
  asksForChange(intent) && [...controlPlane, ...laterHops].some(({ next }) => Object.values(next).some(Boolean));

export function rehearsalFor(
  facts: ManifestFacts,
  findings: Finding[],
  secrets: string[],
): { rehearsal?: Rehearsal; whyNotRehearsed?: string } {
  const { controlPlane, laterHops, settings, etcd, replacesControlPlane, hop, movesToTls } = facts;
  const [follower, ...others] = followersFirst(controlPlane, ({ member }) => member?.id === etcd?.leader);
  if (!follower || !restartsComponents(facts))
    return { whyNotRehearsed: 'No control-plane component is to be restarted.' };
  if (settings.rehearse === false) return { whyNotRehearsed: SWITCHED_OFF };
  const known = findings.find(({ code, subject }) => FORBID_REHEARSAL.includes(code) && !subject.endsWith('/kubelet'));
  if (known) return { whyNotRehearsed: `The plan has found ${known.id} already.` };
  // Where etcd has to move first, the data is tried with the API server that follows.
  const later = hop.kind === 'etcd' ? laterHops.find(({ next }) => next['kube-apiserver']) : undefined;
  const isReplaced = replacesControlPlane && hop.kind !== 'certificates';
  const restarted = others.filter(({ next }) => !isReplaced && Object.values(next).some(Boolean));
  const obstacle = [follower, ...restarted].map(({ rendered }) => whyNotRehearsable(rendered)).find(Boolean);
  if (obstacle) return { whyNotRehearsed: obstacle };

  const on = ({ host, nodeConfig, live, externalEtcd }: RenderedNode, rendered: Manifests) => {
    const programs = (manifests: Manifests) =>
      programsOf(manifests, nodeConfig.advertiseAddress, externalEtcd?.find(({ version }) => version)?.version);
    const target = programs(movesToTls ? mapComponents(rendered, withoutEtcdTls) : rendered);
    return {
      ...host,
      publicKey: knownKeyOf(host),
      criSocket: nodeConfig.criSocket ?? '',
      target,
      present: programs(live),
    };
  };
  const withData = on(follower, (later ?? follower).rendered);
  return { rehearsal: { withData, others: restarted.map((node) => on(node, node.rendered)), isReplaced, secrets } };
}
