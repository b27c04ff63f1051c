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

const oldestFirst = (running: RunningComponent[]) => running.toSorted((a, b) => compareVersions(a.version, b.version));
const describe = ({ component, subject, version }: RunningComponent) => `${component} on ${subject} runs ${version}`;
const andOthers = ({ length }: RunningComponent[]) => (length > 1 ? ` (and ${length - 1} more like it)` : '');

/** The target, or else the minor after that of the oldest API server. */
export function firstHopOf(running: RunningComponent[], to: string) {
  const [{ version = to } = {}] = oldestFirst(running.filter(({ component }) => component === 'kube-apiserver'));
  return minorsBetween(version, to) > 1 ? `v${minorOf(version, 1)}.0` : to;
}

/** Checks that the running versions can be upgraded to the target. `first` is the version of the first hop. */
export function* checkTarget(to: string, running: RunningComponent[], first = to): Iterable<Finding> {
  for (const { subject, component } of running.filter(({ version }) => !versionIn(version))) {
    const message = `${component} has no version in its image's tag.`;
    yield finding('version-unknown', subject, message, 'Name the image by its version.');
  }

  const newer = oldestFirst(running).filter(({ version }) => compareVersions(version, to) > 0);
  const newest = newer.at(-1);
  if (newest) {
    const message = `${to} would be a downgrade: ${describe(newest)}${andOthers(newer)}.`;
    yield finding('downgrade', newest.subject, message, `Choose ${newest.version} or a later version.`);
  } else if (compareVersions(first, OLDEST_TARGET) < 0) {
    const message = `replank needs a kubeadm of ${OLDEST_TARGET} or later.`;
    const remedy = 'Bring the control plane and the kubelets to v1.31 with kubeadm first.';
    yield finding('target-too-old', first, message, remedy);
  }

  if (minorsBetween(NEWEST_TESTED, to) > 0) {
    const message = `${to} is newer than any release that replank was tested with.`;
    yield finding('target-untested', to, message, 'Try the upgrade on a test cluster first.');
  }
}

/** Checks Kubernetes' version skew policy for the moment when every API server runs the next hop's version. */
export function* checkVersionSkew(to: string, running: RunningComponent[]): Iterable<Finding> {
  const behind = oldestFirst(running).filter(
    ({ component, version }) => minorsBetween(version, to) > (MAX_SKEW[component] ?? 1),
  );
  const controlPlane = behind.find(({ component }) => !(component in MAX_SKEW));
  if (controlPlane) {
    const message = `${to} would skip a minor: ${describe(controlPlane)}.`;
    const remedy = `Upgrade to v${minorOf(controlPlane.version, 1)} first.`;
    yield finding('skipped-minor', controlPlane.subject, message, remedy);
  } else if (behind[0]) {
    const message = `${describe(behind[0])}${andOthers(behind)}, more than three minors behind ${to}.`;
    const remedy = "Upgrade that component first, with a run to the control plane's current version.";
    yield finding('version-skew', behind[0].subject, message, remedy);
  }
}
