/** What a plan shows of the cluster as it is. */

import { uniq, uniqBy } from 'es-toolkit';
import type { Finding, FindingCode } from '../../../core/api/findings.ts';
import type { Plan } from '../../../core/api/plan.ts';
import { coversControlPlane } from '../../../core/api/scope.ts';
import type { StepContext } from '../../runtime/step.ts';
import type { ControlPlaneFacts } from '../facts/control-plane-facts.ts';

/** Every certificate that the control-plane nodes report, the first to expire first. */
export const certificatesIn = ({ controlPlane }: ControlPlaneFacts): Plan['certificates'] =>
  controlPlane
    .flatMap(({ name: node, certificates: { credentials, kubelet } }) => {
      const issued = Object.values(credentials).flat();
      const all = [...issued, ...issued.map(({ authority }) => authority), ...kubelet];
      return uniqBy(all, ({ file }) => file).map(({ file, expiresAt }) => ({ node, file, expiresAt }));
    })
    .sort((a, b) => a.expiresAt.localeCompare(b.expiresAt));

/** An upgrade would have to settle these findings, but they are no fault of the cluster as it is. */
const DRIFT: string[] = [
  'hand-edit',
  'hand-edits-unchecked',
  'configuration-pending',
  'target-too-old',
] satisfies FindingCode[];

/** The findings of a plan that asks for no change. */
export const withDriftAsWarnings = (findings: Finding[]) =>
  findings.map(
    (each): Finding => (DRIFT.includes(each.code) ? { ...each, severity: 'warning', overridable: undefined } : each),
  );

/** The report of a plan that asks for no change. Its diffs lead from the live files to what kubeadm generates. */
export const asPresentState = ({ versions, diffs, rehearsal, addons }: Omit<Plan, 'findings' | 'certificates'>) => ({
  addons,
  rehearsal,
  versions: versions.map((each) => ({ ...each, target: each.current })),
  diffs,
  unchecked: [],
});

const DIFFERS_FROM_KUBEADM: string[] = [
  'hand-edit',
  'configuration-pending',
  'kubelet-config-drift',
] satisfies FindingCode[];

/** Saves what the inventory shows of the nodes' files. A request that settles or skips hand edits would hide them. */
export async function saveReadingOfNodes({ run, runs }: StepContext, { findings, certificates }: Plan) {
  const { intent, request } = run;
  if (!coversControlPlane(intent) || intent.keep || intent.drop) return;
  await runs.journalOf(request.cluster).saveReadingOfNodes({
    at: new Date().toISOString(),
    certificateExpiries: uniq(certificates.map(({ expiresAt }) => new Date(expiresAt).toISOString())),
    drift: findings.flatMap(({ code, id }) => (DIFFERS_FROM_KUBEADM.includes(code) ? id : [])),
  });
}
