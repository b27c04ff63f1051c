import { pick, uniq } from 'es-toolkit';
import { applyOverrides, type Finding, type FindingCode, finding } from '../../../core/api/findings.ts';
import { overridesOf } from '../../../core/api/overrides.ts';
import type { Plan } from '../../../core/api/plan.ts';
import { entriesOf, entryOf } from '../../../core/kubeadm/components.ts';
import { digestOfValue } from '../../../core/kubeadm/manifest.ts';
import { describeHop } from '../../../core/policy/hops.ts';
import { tagOf } from '../../../core/policy/version.ts';
import { addonImages } from '../facts/addon-images.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';

const LIFETIME_HOURS = 72;
const MOST_SHOWN = 10;
/**
 * The messages of these findings change only if the nodes' files do, so an override of one is part of the digest.
 * Rewording them invalidates approvals. Other messages name pods and sizes, which change all the time.
 */
const STABLE_MESSAGES: string[] = [
  'flag-rejected',
  'admission-plugin-unknown',
  'duplicate-manifest',
  'file-missing',
] satisfies FindingCode[];

const short = (value: unknown) => digestOfValue(value).slice(0, 12);

/**
 * The facts that a plan's digest covers. Their names are hashed too, so they must not change. A worker in an Auto
 * Scaling group counts only through its group, and workloads do not count.
 */
function coveredFacts(facts: ManifestFacts, findings: Finding[]): [what: string, value: string][] {
  const { controlPlane, nodes, kubelets, sources, settings } = facts;
  const named = nodes.filter(({ isControlPlane, instance }) => isControlPlane || !instance.group);
  const kubeletEdits = kubelets.flatMap(({ edited }) => edited?.edits ?? []);
  return [
    ["the cluster's settings", short(settings)],
    // The upgrade path.
    ['the way', facts.hops.map(({ hop }) => describeHop(hop)).join(', then ')],
    ['kubeadm-config', short(facts.configuration)],
    ['kubelet-config', short(facts.kubeletConfiguration)],
    ...named.map(({ name, instance, kubelet }): [string, string] => [
      `the node ${name}`,
      `${instance.id} at ${kubelet}`,
    ]),
    ...controlPlane.flatMap(({ name, live, rendered, next }) =>
      entriesOf(live).flatMap(([each, { image, digest }]): [string, string][] => [
        [`the manifest of ${each} on ${name}`, `${tagOf(image)} (${digest.slice(0, 12)})`],
        [
          `what kubeadm renders for ${each} on ${name}`,
          `${entryOf(rendered, each).digest.slice(0, 12)}${next[each] ? ', with a restart' : ''}`,
        ],
      ]),
    ),
    // Node names are left out, since a node that a group launches later has the same edits as the others.
    ["the kubelets' hand edits", short(uniq(kubeletEdits.map(({ name, value }) => short([name, value]))).sort())],
    ...applyOverrides(findings, overridesOf(facts))
      .filter(({ overridden, code }) => overridden && STABLE_MESSAGES.includes(code))
      .map(({ id, message }): [string, string] => [`what the override ${id} covers`, short(message)]),
    ...addonImages(facts).map(({ addon, from }): [string, string] => [`the image of ${addon}`, from]),
    ...sources.map(({ name, currentAmi = 'none' }): [string, string] => [`the AMI of ${name}`, currentAmi]),
    ...sources.flatMap(({ parameter, ami = 'none' }): [string, string][] =>
      parameter ? [[`the parameter ${parameter}`, ami]] : [],
    ),
  ];
}

/** `subject` is what the digest covers besides the facts. */
export function reviewOfFacts(subject: object, facts: Record<string, string>): NonNullable<Plan['review']> {
  const expiresAt = new Date(Date.now() + LIFETIME_HOURS * 3_600_000).toISOString();
  return { digest: `sha256:${digestOfValue({ ...subject, facts })}`, expiresAt, facts };
}

export const reviewOf = (facts: ManifestFacts, findings: Finding[]) =>
  reviewOfFacts(pick(facts, ['cluster', 'to', 'intent']), Object.fromEntries(coveredFacts(facts, findings)));

/** Blocks a request that names a reviewed plan, if that plan has expired or its facts have changed. */
export function* checkStillHolds(
  id: string,
  reviewed: Plan['review'],
  { facts }: NonNullable<Plan['review']>,
): Iterable<Finding> {
  const remedy = 'Plan again, and review that.';
  if (!reviewed || Date.now() > Date.parse(reviewed.expiresAt)) {
    yield finding('plan-stale', id, `The plan expired at ${reviewed?.expiresAt}.`, remedy);
    return;
  }
  const changed = Object.keys({ ...reviewed.facts, ...facts })
    .filter((what) => reviewed.facts[what] !== facts[what])
    .map((what) => `\n- ${what} was ${reviewed.facts[what] ?? 'not there'}, and is ${facts[what] ?? 'gone'}`);
  const more = changed.length > MOST_SHOWN ? `\n- and ${changed.length - MOST_SHOWN} more` : '';
  if (changed.length > 0)
    yield finding('plan-stale', id, `Since the plan:${changed.slice(0, MOST_SHOWN).join('')}${more}`, remedy);
}
