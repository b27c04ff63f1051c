import * as z from 'zod';

/** The first x.y.z in a tag or in a program's output. Any suffix is ignored, since etcd's `-0` is not a prerelease. */
export function versionIn(text: string) {
  const [, major, minor, patch] = /(\d+)\.(\d+)\.(\d+)/.exec(text) ?? [];
  return patch === undefined ? undefined : { major: Number(major), minor: Number(minor), patch: Number(patch) };
}

/** Negative if `a` is older. NaN if either holds no version, so that every comparison with the result is false. */
export function compareVersions(a: string, b: string) {
  const [x, y] = [versionIn(a), versionIn(b)];
  return x && y ? x.major - y.major || x.minor - y.minor || x.patch - y.patch : Number.NaN;
}

/** How many minors `to` is ahead of `from`. */
export function minorsBetween(from: string, to: string) {
  const [x, y] = [versionIn(from), versionIn(to)];
  return x && y ? (y.major - x.major) * 1000 + y.minor - x.minor : Number.NaN;
}

export const sameVersion = (a: string, b: string) => compareVersions(a, b) === 0;

export const tagOf = (image: string) => /:([\w.-]+)$/.exec(image.split('@')[0] ?? '')?.[1] ?? '';

const expected = (what: string) => ({
  error: ({ input }: { input: unknown }) =>
    input === undefined ? `missing; give ${what}` : `${JSON.stringify(input)} is not ${what}`,
});

const A_VERSION = expected('a full Kubernetes version, such as v1.34.3');
export const KubernetesVersion = z
  .string(A_VERSION)
  .trim()
  .regex(/^[vV]?1\.(0|[1-9]\d{0,2})\.(0|[1-9]\d{0,2})$/, A_VERSION)
  .overwrite((text) => text.replace(/^[vV]?/, 'v'));

const A_WANTED = expected('a Kubernetes version, such as v1.34.3 or 1.34');

/** Requests the newest patch of the cluster's current minor. */
export const NEWEST_PATCH = 'patch';

/** A minor alone means the newest patch that the source of binaries offers. */
export const WantedVersion = z
  .string(A_WANTED)
  .trim()
  .regex(/^([vV]?1(\.(0|[1-9]\d{0,2})){1,2}|patch)$/, A_WANTED)
  .overwrite((text) => text.replace(/^[vV]?(?=1)/, 'v'));

export const VersionOrMinor = z
  .string(A_WANTED)
  .trim()
  .regex(/^[vV]?1(\.(0|[1-9]\d{0,2})){1,2}$/, A_WANTED)
  .overwrite((text) => text.replace(/^[vV]?/, 'v'));

const A_TAG = expected('an etcd image tag, such as 3.5.21-0');
export const EtcdImageTag = z.string(A_TAG).regex(/^v?\d+\.\d+\.\d+[\w.-]{0,60}$/, A_TAG);
