import {
  applyOverrides,
  blockersIn,
  FatalFinding,
  type Finding,
  type FindingCode,
  finding,
} from '../../core/api/findings.ts';
import { overridesOf } from '../../core/api/overrides.ts';
import type { Plan } from '../../core/api/plan.ts';
import { asksForChange } from '../../core/api/scope.ts';
import { awaitAll } from '../../core/await-all.ts';
import { COMPONENTS } from '../../core/kubeadm/components.ts';
import type { ClusterConfiguration } from '../../core/kubeadm/kubeadm-config.ts';
import { extraArgsOf } from '../../core/kubeadm/reconfiguring.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import { changesCluster } from '../../core/run/kinds.ts';
import { hasEnded, holdsCluster, lockedBy, stampOf } from '../../core/run/run.ts';
import { connect } from '../clients/kubernetes/api.ts';
import { readClusterUid } from '../clients/kubernetes/control-plane.ts';
import { Hosts } from '../clients/run-command/hosts.ts';
import { revealFlags } from '../clients/store/flag-secrets.ts';
import { startSandboxes } from '../rehearsal/sandboxes.ts';
import { whyWrongCluster } from '../runtime/cluster-identity.ts';
import type { StepContext } from '../runtime/step.ts';
import { CHECKS } from './checks/index.ts';
import { gatherApiFacts } from './facts/api-facts.ts';
import { gatherClusterFacts } from './facts/cluster-facts.ts';
import { gatherControlPlaneFacts } from './facts/control-plane-facts.ts';
import { type PlanFacts, probeFlags } from './facts/flag-probes.ts';
import { testForwarding } from './facts/forwarding-tests.ts';
import { withoutFinishedKubelets } from './facts/hand-edits.ts';
import { gatherHostFacts, reachesControlPlane } from './facts/host-facts.ts';
import { generateObjects } from './facts/objects.ts';
import { type ManifestFacts, renderManifests } from './facts/rendered-manifests.ts';
import { planUpgradePath } from './facts/upgrade-path.ts';
import { certificatesIn, withDriftAsWarnings } from './output/present-state.ts';
import { rehearsalFor } from './planned-rehearsal.ts';

/**
 * After one of these blockers the plan stages no kubeadm and pulls no image, since that would be useless, fail or be
 * forbidden.
 */
const FORBID_RENDERING: string[] = [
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
] satisfies FindingCode[];

interface GatheredFacts {
  findings: Finding[];
  /** The full target version, once it is known. */
  to?: string;
  /** The values of secret flags, which must be masked in the plan's output. */
  secrets: string[];
  certificates?: Plan['certificates'];
  /** Absent if a blocker ended the plan early. */
  facts?: PlanFacts;
}

/**
 * Reads the API's facts. Adds a blocker instead if another run is changing the cluster, or the API is unreachable or
 * another cluster's. A run that has stopped changes nothing meanwhile, so a plan can be made beside it.
 */
async function readApi(context: StepContext, findings: Finding[]) {
  const { run, runs } = context;
  const { cluster } = run.request;
  const refuse = (code: FindingCode, { message, remedy }: { message: string; remedy: string }) =>
    void findings.push(finding(code, cluster, message, remedy));
  const last = await runs.lastOf(cluster);
  const holder = last && last.id !== run.id && holdsCluster(last) ? last : undefined;
  if (holder && (!hasEnded(holder) || changesCluster(run))) return refuse('cluster-locked', lockedBy(holder));
  if (holder && holder.id !== run.request.resumeOf) {
    const remedy = `Resume that run, roll it back or abort it before you apply this plan. \`replank resume ${cluster} --dry-run\` shows what it has left to do.`;
    findings.push(finding('cluster-held', cluster, lockedBy(holder).message, remedy));
  }
  const api = await connect(run);
  try {
    const mismatch = await whyWrongCluster(context, await readClusterUid(api), api.server);
    return mismatch ? refuse('wrong-cluster', mismatch) : await gatherApiFacts(api, run.settings);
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

async function gatherLayers(stored: StepContext, gathered: GatheredFacts) {
  const { intent, secrets, secretFlags } = await revealFlags(stored.run);
  const journal = stored.runs.journalOf(stored.run.request.cluster);
  for (const flag of secretFlags) await journal.saveSecretFlag(flag);
  gathered.secrets = secrets;
  const context = { ...stored, run: { ...stored.run, intent } };
  const { run, records } = context;
  const { findings } = gathered;
  const check = <Facts>(checks: ((facts: Facts) => Iterable<Finding>)[], facts: Facts) => {
    const found = checks.flatMap((each) => [...each(facts)]);
    for (const each of asksForChange(intent) ? found : withDriftAsWarnings(found)) findings.push(each);
    return facts;
  };
  const fromApi = await readApi(context, findings);
  if (!fromApi) return;
  const hosts = new Hosts(run, records);
  const clusterFacts = check(CHECKS.cluster, await gatherClusterFacts(context, hosts, fromApi));
  gathered.to = clusterFacts.to;
  // Both run at once. The hosts are checked first, since their findings best explain why a node cannot be inspected.
  const examining = gatherHostFacts(context, hosts, clusterFacts);
  const inspecting = gatherControlPlaneFacts(hosts, clusterFacts, run.soak === 'over');
  await Promise.allSettled([examining, inspecting]);
  const hostFacts = check(CHECKS.hosts, await examining);
  if (!reachesControlPlane(hostFacts)) return;
  const controlPlaneFacts = check(
    CHECKS.controlPlane,
    withoutFinishedKubelets({ ...hostFacts, ...(await inspecting) }),
  );
  gathered.certificates = certificatesIn(controlPlaneFacts);
  gathered.secrets.push(...valuesOfFlags(controlPlaneFacts.kubeadm, await journal.secretFlags()));
  const blockers = () => blockersIn(applyOverrides(findings, overridesOf(run)));
  if (blockers().some(({ code }) => FORBID_RENDERING.includes(code))) return;
  const probeAndRehearse = async (manifestFacts: ManifestFacts) => {
    const probeFacts = check(CHECKS.probes, await probeFlags(hosts, manifestFacts));
    const { rehearsal } = rehearsalFor(probeFacts, findings, gathered.secrets);
    if (rehearsal && blockers().length === 0) await startSandboxes(stored, rehearsal);
    return probeFacts;
  };
  const renderAndProbe = async () => {
    const pathFacts = check(CHECKS.upgradePath, await planUpgradePath(hosts, controlPlaneFacts, context));
    const manifestFacts = check(CHECKS.manifests, await renderManifests(hosts, pathFacts, stampOf(run)));
    const [probed, objects] = await awaitAll([
      probeAndRehearse(manifestFacts),
      generateObjects(records, hosts, manifestFacts),
    ]);
    return { ...probed, objects };
  };
  const [rendered, forwardingTests] = await awaitAll([renderAndProbe(), testForwarding(hosts, controlPlaneFacts)]);
  gathered.facts = check(CHECKS.all, { ...rendered, forwardingTests });
}

/**
 * Gathers the facts in layers, and runs each layer's checks as soon as it is known, so that one blocker hides as few
 * findings as possible.
 */
export async function gatherFacts(context: StepContext) {
  const gathered: GatheredFacts = { findings: [], secrets: [] };
  await gatherLayers(context, gathered).catch((error: unknown) => {
    if (error instanceof FatalFinding) return void gathered.findings.push(error.found);
    if (!(error instanceof StepFailed)) throw error;
    gathered.findings.push(
      finding('cannot-plan', context.run.request.cluster, error.message, 'Fix that, and plan again.'),
    );
  });
  return gathered;
}
