import { kebabCase } from 'es-toolkit';
import { type Finding, finding } from '../../../core/api/findings.ts';
import { recognisedAddons } from '../../../core/policy/addon-support.ts';
import { minorOf } from '../../../core/policy/hops.ts';
import { minorsBetween } from '../../../core/policy/version.ts';
import type { RequestFacts } from '../facts/cluster-facts.ts';
import { checkCriO, checkRuntimes } from './kubelets.ts';

/** The makers of the add-ons, and of the runtimes that stay, list the new minor as supported. */
export function* checkAddonSupport(facts: RequestFacts): Iterable<Finding> {
  const { podImages, nodes, to } = facts;
  const changing = nodes.filter(({ needsUpgrade, kubelet }) => needsUpgrade && minorsBetween(kubelet, to) > 0);
  if (changing.length === 0) return;
  const reported = [...checkRuntimes(facts), ...checkCriO(facts)].map(({ subject }) => subject);
  const runtimes = changing.flatMap(({ replaced, runtime }) =>
    replaced || reported.includes(runtime.replace('://', '-')) ? [] : runtime,
  );
  for (const { name, version, support, range, source, asOf } of recognisedAddons(podImages, runtimes, to))
    if (support === 'unsupported')
      yield finding(
        'addon-unsupported',
        `${kebabCase(name)}-${version}`,
        `The maker of ${name} lists Kubernetes ${range} for version ${version}, and not ${minorOf(to)} (${source}, as of ${asOf}).`,
        `Move ${name} to a version that lists ${minorOf(to)}: first, if that version also lists the present minor, and otherwise right after.`,
      );
}
