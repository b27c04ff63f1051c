import { existsSync } from 'node:fs';
import { ROOTFS } from '../layout.ts';
import { etcdOf, rootfs } from './debian.ts';
import { installHostTools } from './host.ts';
import { publishEtcd, publishRelease, publishTestImages } from './images.ts';
import { release } from './kubernetes.ts';

/** Fetches and builds whatever is not cached yet, and returns the two etcd image tags that the registry holds. */
export async function gatherSupplies(versions: string[], say: (text: string) => void) {
  await installHostTools(say);
  if (!existsSync(ROOTFS)) say('Fetching Debian, Kubernetes and etcd, and building images (a few minutes, once)');
  const [older, newer] = await Promise.all([etcdOf('trixie'), etcdOf('sid'), rootfs(), ...versions.map(release)]);
  for (const version of versions) await publishRelease(version);
  await publishEtcd(older);
  await publishEtcd(newer);
  await publishTestImages();
  return { olderEtcd: older.tag, newerEtcd: newer.tag };
}
