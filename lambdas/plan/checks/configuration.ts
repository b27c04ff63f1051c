import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type Finding, finding } from '../../../core/api/findings.ts';
import { entriesOf } from '../../../core/kubeadm/components.ts';
import { valuesOf } from '../../../core/kubeadm/flags.ts';
import { changeOf } from '../../../core/kubeadm/reconfiguring.ts';
import type { ProbeFacts } from '../facts/flag-probes.ts';

/** The components will run with what the request sets, and the files that their flags name exist. */
export function* checkConfiguration({ controlPlane, intent, missingFiles, hop }: ProbeFacts): Iterable<Finding> {
  for (const { name, live, next } of controlPlane) {
    for (const [component, manifest] of entriesOf(live)) {
      if (hop.kind === 'etcd' && component !== 'etcd') continue;
      const { allFlags, image, hostPathOf, container } = next[component] ?? manifest;
      const { extraArgs = {}, extraVolumes = {}, imageRepository } = changeOf(intent.configuration, component) ?? {};
      const overruled = [
        ...Object.entries(extraArgs).flatMap(([flag, value]) =>
          value === null || isDeepStrictEqual(valuesOf(allFlags, flag), [value].flat()) ? [] : `--${flag}`,
        ),
        ...Object.entries(extraVolumes).flatMap(([volume, wanted]) => {
          const holds = wanted
            ? hostPathOf(wanted.mountPath) === posix.join(wanted.hostPath, '.')
            : !container.volumeMounts.some((each) => each.name === volume);
          return holds ? [] : `the volume ${volume}`;
        }),
        ...(imageRepository && !image.startsWith(`${imageRepository}/`) ? ['the image repository'] : []),
      ];
      for (const [flag] of allFlags.filter(([each]) => extraArgs[each] === null)) {
        yield finding(
          'flag-stays',
          `${name}/${component}`,
          `--${flag} stays, since kubeadm itself or one of the node's patches sets it.`,
          'Give the flag another value, or remove it from the patch.',
        );
      }
      if (overruled.length === 0) continue;
      yield finding(
        'configuration-overruled',
        `${name}/${component}`,
        `${component} on ${name} would not run with ${overruled.join(', ')} as the request sets it.`,
        "Check the value, and whether one of the node's patches sets it too. For an etcd that is newer than kubeadm's, name its tag.",
      );
    }
  }
  for (const { subject, message } of missingFiles) {
    yield finding(
      'file-missing',
      subject,
      message,
      'Put the file on every control-plane node, in a folder that the component mounts.',
    );
  }
}
