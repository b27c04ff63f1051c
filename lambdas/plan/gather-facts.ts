import { blockersIn, type Code, DeadEnd, type Finding, finding, settle } from '../../core/api/findings.ts';
import { COMPONENTS } from '../../core/kubeadm/components.ts';
import type { ClusterConfiguration } from '../../core/kubeadm/kubeadm-config.ts';
import { extraArgsOf } from '../../core/kubeadm/reconfiguring.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import { holdsCluster, lockedBy, stampOf } from '../../core/run/run.ts';
import { together } from '../../core/together.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { readClusterUid } from '../clients/kubernetes/control-plane.ts';
import { Hosts } from '../clients/run-command/hosts.ts';
import { revealFlags } from '../clients/store/flag-secrets.ts';
import { whyStranger } from '../runtime/cluster-identity.ts';
import type { StepContext } from '../runtime/step.ts';
import { CHECKS } from './checks/index.ts';
import { surveyApi } from './facts/api-facts.ts';
import { survey } from './facts/cluster-facts.ts';
import { inspect } from './facts/control-plane-facts.ts';
import { type Probing, probe } from './facts/flag-probes.ts';
import { examine, reachesControlPlane } from './facts/host-facts.ts';
import { generateObjects } from './facts/objects.ts';
import { render } from './facts/rendered-manifests.ts';
import { setCourse } from './facts/upgrade-path.ts';

/** After these, no kubeadm is staged and no image pulled: there is no point, no room, or no right to. */
const FORBID_RENDERING: Code[] = [
  'downgrade',
  'not-reversible',
  'shape-unsupported',
  'target-too-old',
  'disk-full',
  'clock-skew',
  'read-only-file-system',
  'noexec-file-system',
  'admin-conf-forbidden',
  'configuration-not-allowed',
];

export interface Investigation {
  findings: Finding[];
  to?: string;
  /** The values that came from Secrets Manager. */
  secrets: string[];
  /** Absent if it did not get to its end. */
  probing?: Probing;
}

/** What the API says, provided that the cluster is free and is the right one. */
async function askApi(context: StepContext, findings: Finding[]) {
  const { run, runs } = context;
  const { cluster } = run.request;
  const refuse = (code: Code, { message, remedy }: { message: string; remedy: string }) =>
    void findings.push(finding(code, cluster, message, remedy));
  const last = await runs.lastOf(cluster);
  if (last && last.id !== run.id && holdsCluster(last)) return refuse('cluster-locked', lockedBy(last));
  const api = await connect(run);
  try {
    const stranger = await whyStranger(context, await readClusterUid(api), api.server);
    return stranger ? refuse('wrong-cluster', stranger) : await surveyApi(api, run.settings);
  } catch (error) {
    if (!(error instanceof NotYet)) throw error;
    return refuse('api-unreachable', {
      message: `replank ${error.message}.`,
      remedy: `\`replank doctor ${cluster}\` finds the cause.`,
    });
  }
}

const valuesOfFlags = (configuration: ClusterConfiguration, flags: string[]) =>
  COMPONENTS.flatMap((component) => extraArgsOf(configuration, component)).flatMap(([flag, value]) =>
    value && flags.includes(flag) ? value : [],
  );

async function learn(stored: StepContext, known: Investigation) {
  const { intent, secrets, secretFlags } = await revealFlags(stored.run);
  const journal = stored.runs.journalOf(stored.run.request.cluster);
  for (const flag of secretFlags) await journal.noteSecretFlag(flag);
  known.secrets = secrets;
  const context = { ...stored, run: { ...stored.run, intent } };
  const { run, records } = context;
  const { findings } = known;
  const check = <Facts>(checks: ((facts: Facts) => Iterable<Finding>)[], facts: Facts) => {
    for (const each of checks) for (const found of each(facts)) findings.push(found);
    return facts;
  };
  const fromApi = await askApi(context, findings);
  if (!fromApi) return;
  const hosts = new Hosts(run, records);
  const surveyed = check(CHECKS.survey, await survey(context, hosts, fromApi));
  known.to = surveyed.to;
  // Side by side, and heard in turn: the examination says best why a node cannot be inspected.
  const [examining, inspecting] = [examine(context, hosts, surveyed), inspect(hosts, surveyed, run.soak === 'over')];
  await Promise.allSettled([examining, inspecting]);
  const examined = check(CHECKS.examination, await examining);
  if (!reachesControlPlane(examined)) return;
  const inspection = check(CHECKS.inspection, { ...examined, ...(await inspecting) });
  known.secrets.push(...valuesOfFlags(inspection.kubeadm, await journal.secretFlags()));
  const blockers = blockersIn(settle(findings, run.intent.override));
  if (FORBID_RENDERING.some((code) => blockers.some((each) => each.code === code))) return;
  const course = check(CHECKS.course, await setCourse(hosts, inspection, context));
  const rendering = check(CHECKS.rendering, await render(hosts, course, stampOf(run)));
  const [probed, objects] = await together([probe(hosts, rendering), generateObjects(records, hosts, rendering)]);
  known.probing = check(CHECKS.probing, { ...probed, objects });
}

/** Learns all that can be learnt, and checks each thing as soon as it is known, so that one fault hides as few others as may be. */
export async function investigate(context: StepContext) {
  const known: Investigation = { findings: [], secrets: [] };
  await learn(context, known).catch((error: unknown) => {
    if (error instanceof DeadEnd) return void known.findings.push(error.found);
    if (!(error instanceof StepFailed)) throw error;
    known.findings.push(
      finding('cannot-plan', context.run.request.cluster, error.message, 'Put that right, and plan again.'),
    );
  });
  return known;
}
