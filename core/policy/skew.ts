import { type Finding, finding } from '../api/findings.ts';
import { MAX_KUBELET_SKEW, minorOf } from './hops.ts';
import { compareVersions, minorsBetween, versionIn } from './version.ts';

const OLDEST_TARGET = 'v1.32.0';
const NEWEST_TESTED = 'v1.34.0';
/** How many minors each component may be behind the API servers. Control-plane components may be one behind. */
const MAX_SKEW: Record<string, number> = { kubelet: MAX_KUBELET_SKEW, 'kube-proxy': 3 };

export interface RunningComponent {
  subject: string;
  component: string;
  version: string;
}

const describe = ({ component, subject, version }: RunningComponent) => `${component} on ${subject} runs ${version}`;
const andOthers = ({ length }: RunningComponent[]) => (length > 1 ? ` (and ${length - 1} more like it)` : '');

/** Checks that the running versions can be upgraded to the target. `first` is the version of the first hop. */
export function* checkTarget(to: string, running: RunningComponent[], first = to): Iterable<Finding> {
  const oldestFirst = running.toSorted((a, b) => compareVersions(a.version, b.version));

  for (const each of running.filter(({ version }) => !versionIn(version))) {
    yield finding(
      'version-unknown',
      each.subject,
      `${each.component} has no version in its image's tag.`,
      'Name the image by its version.',
    );
  }

  const newer = oldestFirst.filter(({ version }) => compareVersions(version, to) > 0);
  const newest = newer.at(-1);
  if (newest) {
    const message = `${to} would be a downgrade: ${describe(newest)}${andOthers(newer)}.`;
    yield finding('downgrade', newest.subject, message, `Choose ${newest.version} or a later version.`);
  } else if (compareVersions(first, OLDEST_TARGET) < 0) {
    yield finding(
      'target-too-old',
      first,
      `replank needs a kubeadm of ${OLDEST_TARGET} or later.`,
      'Bring the control plane and the kubelets to v1.31 with kubeadm first.',
    );
  }

  if (minorsBetween(NEWEST_TESTED, to) > 0) {
    yield finding(
      'target-untested',
      to,
      `${to} is newer than any release that replank was tested with.`,
      'Try the upgrade on a test cluster first.',
    );
  }
}

/** Checks Kubernetes' version skew policy for the moment when every API server runs the next hop's version. */
export function* checkVersionSkew(to: string, running: RunningComponent[]): Iterable<Finding> {
  const oldestFirst = running.toSorted((a, b) => compareVersions(a.version, b.version));
  const behind = oldestFirst.filter(
    ({ component, version }) => minorsBetween(version, to) > (MAX_SKEW[component] ?? 1),
  );
  const controlPlane = behind.find(({ component }) => !(component in MAX_SKEW));
  if (controlPlane) {
    const message = `${to} would skip a minor: ${describe(controlPlane)}.`;
    yield finding(
      'skipped-minor',
      controlPlane.subject,
      message,
      `Upgrade to v${minorOf(controlPlane.version, 1)} first.`,
    );
  } else if (behind[0]) {
    const message = `${describe(behind[0])}${andOthers(behind)}, more than three minors behind ${to}.`;
    yield finding(
      'version-skew',
      behind[0].subject,
      message,
      "Upgrade that component first, with a run to the control plane's current version.",
    );
  }
}
