import { type Code, type Finding, finding, settle } from '../../../core/api/findings.ts';
import type { Plan } from '../../../core/api/plan.ts';
import { entriesOf, entryOf } from '../../../core/kubeadm/components.ts';
import { digestOfValue } from '../../../core/kubeadm/manifest.ts';
import { describeHop } from '../../../core/policy/hops.ts';
import { tagOf } from '../../../core/policy/version.ts';
import { addonImages } from '../facts/addon-images.ts';
import type { Rendering } from '../facts/rendered-manifests.ts';

const LIFETIME_HOURS = 72;
const MOST_SHOWN = 10;
/** What these say changes only if the nodes' files do. Other messages name pods and sizes, which change all the time. */
const SETTLED: string[] = [
  'flag-rejected',
  'admission-plugin-unknown',
  'duplicate-manifest',
  'file-missing',
] satisfies Code[];

const short = (value: unknown) => digestOfValue(value).slice(0, 12);

/** What a plan rests on. A worker in an Auto Scaling group counts only through its group, and workloads not at all. */
function factsOf(rendering: Rendering, findings: Finding[]): [what: string, value: string][] {
  const { controlPlane, nodes, kubelets, sources, settings } = rendering;
  const named = nodes.filter(({ isControlPlane, instance }) => isControlPlane || !instance.group);
  return [
    ["the cluster's settings", short(settings)],
    ['the way', rendering.hops.map(({ hop }) => describeHop(hop)).join(', then ')],
    ['kubeadm-config', short(rendering.configuration)],
    ['kubelet-config', short(rendering.kubeletConfiguration)],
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
    // Without their nodes, since one that a group launches has the same edits as the others.
    [
      "the kubelets' hand edits",
      short(
        [
          ...new Set(
            kubelets.flatMap(({ edited }) => edited?.edits.map(({ name, value }) => short([name, value])) ?? []),
          ),
        ].sort(),
      ),
    ],
    ...settle(findings, rendering.intent.override)
      .filter(({ overridden, code }) => overridden && SETTLED.includes(code))
      .map(({ id, message }): [string, string] => [`what the override ${id} covers`, short(message)]),
    ...addonImages(rendering).map(({ addon, from }): [string, string] => [`the image of ${addon}`, from]),
    ...sources.map(({ name, currentAmi = 'none' }): [string, string] => [`the AMI of ${name}`, currentAmi]),
  ];
}

export function reviewOf(rendering: Rendering, findings: Finding[]): NonNullable<Plan['review']> {
  const facts = Object.fromEntries(factsOf(rendering, findings));
  const { cluster, to, intent } = rendering;
  const expiresAt = new Date(Date.now() + LIFETIME_HOURS * 3_600_000).toISOString();
  return { digest: `sha256:${digestOfValue({ cluster, to, intent, facts })}`, expiresAt, facts };
}

/** Why the plan that a request names no longer holds, if it does not. */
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
  const moved = Object.keys({ ...reviewed.facts, ...facts })
    .filter((what) => reviewed.facts[what] !== facts[what])
    .map((what) => `\n- ${what} was ${reviewed.facts[what] ?? 'not there'}, and is ${facts[what] ?? 'gone'}`);
  const more = moved.length > MOST_SHOWN ? `\n- and ${moved.length - MOST_SHOWN} more` : '';
  if (moved.length > 0)
    yield finding('plan-stale', id, `Since the plan:${moved.slice(0, MOST_SHOWN).join('')}${more}`, remedy);
}
