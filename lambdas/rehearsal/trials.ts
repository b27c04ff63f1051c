/** Has the nodes carry a rehearsal out. */

import { capFindings } from '../../core/api/findings.ts';
import { awaitAll, onEachNode } from '../../core/await-all.ts';
import { maskText, withoutValues } from '../../core/policy/masking.ts';
import { type Programs, wordsAskingAbout } from '../../core/rehearsal/programs.ts';
import type { Rehearsal, RehearsedNode } from '../../core/rehearsal/rehearsal.ts';
import { factsOf, RehearsalReport } from '../../core/rehearsal/report.ts';
import { isWorthRepeating, keyCountsIn, needsComparison, type Trial, verdictOf } from '../../core/rehearsal/verdict.ts';
import { messageOf, NotYet, StepFailed } from '../../core/run/errors.ts';
import type { RecordOf } from '../../core/run/records.ts';
import { secondsAt } from '../../core/run/run.ts';
import { type Hosts, RepeatingHosts } from '../clients/run-command/hosts.ts';
import { compressJson, decompressJson } from '../clients/store/compression.ts';
import { decrypt, encrypt } from '../clients/store/encryption.ts';
import { stepKey } from '../clients/store/records.ts';
import { withOverrides } from '../plan/overrides.ts';
import type { StepContext } from '../runtime/step.ts';
import { runSandbox } from './sandboxes.ts';

/** A node stops a sandbox after 15 minutes, and may need two in a row. */
const GIVE_UP_SECONDS = 1900;

/** A report is stored once it is in, since a long one takes many commands to fetch. */
async function reportOf(
  { run, records }: StepContext,
  node: RehearsedNode,
  attempt: string,
  ask: () => Promise<RehearsalReport>,
): Promise<RehearsalReport> {
  const key = [stepKey(run.position.leg, run.position.index), node.instanceId, attempt].join('#');
  const stored = await records.find('rehearsal-report', key);
  if (stored) return RehearsalReport.parse(decompressJson(await decrypt(stored.encrypted)));
  const report = await ask().catch((error: unknown) => {
    // What cannot be rehearsed is listed as not checked, and stops no run.
    const isOverdue = error instanceof NotYet && secondsAt(run.position) > GIVE_UP_SECONDS;
    if (!isOverdue && !(error instanceof StepFailed)) throw error;
    return { failure: messageOf(error), facts: [] };
  });
  await records.put('rehearsal-report', key, { encrypted: await encrypt(compressJson(report)) });
  return report;
}

async function trialOn(context: StepContext, hosts: Hosts, node: RehearsedNode, withData: boolean): Promise<Trial> {
  const start = async (name: string, { words, ...versions }: Programs, moreWords: string[] = []) => {
    const ask = () => runSandbox(hosts, node, name, [...words, ...moreWords], withData);
    return { ...versions, report: await reportOf(context, node, withData ? `${name}-with-data` : name, ask) };
  };
  const target = await start('target', node.target);
  const rejected = factsOf(target.report, 'template').flatMap(({ workload, isRejected }) =>
    isRejected ? workload : [],
  );
  const present = needsComparison(target.report)
    ? await start('present', node.present, wordsAskingAbout(rejected))
    : undefined;
  const trial = { node: node.name, withData, target, present };
  return isWorthRepeating(trial) ? { ...trial, target: await start('target-again', node.target) } : trial;
}

const encryptionIn = ({ target }: Trial) => factsOf(target.report, 'encryption')[0]?.digest;

const hasApiServer = ({ target }: Trial) =>
  factsOf(target.report, 'component').some(
    ({ component, state }) => component === 'kube-apiserver' && state === 'ready',
  );

export async function carryOut(context: StepContext, rehearsal: Rehearsal): Promise<RecordOf<'rehearsed'>> {
  const { run, records } = context;
  const { withData, others, isReplaced, planIndex = run.position.index, secrets } = rehearsal;
  const hosts = new RepeatingHosts(run, records, planIndex);
  const onCopy = trialOn(context, hosts, withData, true);
  const [main, rest] = await awaitAll([
    onCopy,
    onEachNode(others, async (node) => {
      const [empty, first] = await awaitAll([trialOn(context, hosts, node, false), onCopy]);
      // A node with other encryption keys may read other objects.
      const differs = hasApiServer(empty) && encryptionIn(empty) !== encryptionIn(first);
      return differs && keyCountsIn(first.target.report).asked > 0 ? trialOn(context, hosts, node, true) : empty;
    }),
  ]);
  const verdict = verdictOf([main, ...rest].map((trial) => ({ ...trial, isReplaced })));
  const mask = (text: string) => maskText(withoutValues({ message: text }, secrets).message);
  const { report, version, etcdVersion } = main.target;
  const { stored, accounted } = keyCountsIn(report);
  const ran = factsOf(report, 'component').length > 0;
  return {
    findings: capFindings(withOverrides(run, verdict.findings)).map((each) => ({
      ...each,
      message: mask(each.message),
    })),
    unchecked: verdict.unchecked.map(mask),
    // A resource that the target does not serve can be judged only beside the present version.
    accountsForEveryKey:
      stored === accounted && (main.present === undefined || keyCountsIn(main.present.report).asked > 0),
    summary: {
      ran,
      reason: ran ? undefined : mask(report.failure.trim()),
      seconds: (report.seconds ?? 0) + (main.present?.report.seconds ?? 0),
      objects: accounted,
      podTemplates: factsOf(report, 'templates')[0]?.count ?? 0,
      node: main.node,
      version,
      etcdVersion,
    },
  };
}
