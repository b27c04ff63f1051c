/** Signed apt and dnf repositories of Kubernetes' binaries, laid out as pkgs.k8s.io has one for each minor. */
import { copyFile, link, mkdir } from 'node:fs/promises';
import { CACHE, VERSIONS } from '../layout.ts';
import { cached } from './cache.ts';
import { inRootfs } from './debian.ts';
import { NODE_BINARIES, release } from './kubernetes.ts';

export type Format = 'deb' | 'rpm';

export const minorOf = (version: string) => version.replace(/\.\d+$/, '');
export const repositoryFolder = (minor: string, format: string) => `${CACHE}/packages/${minor}-${format}`;

/** One key, as it was published before its life was extended (`expired.key`) and since (`Release.key`). */
const MAKE_KEY = `gpg --batch --faked-system-time 20200101T000000 --passphrase '' --quick-generate-key lab rsa2048 sign 1y
gpg --armor --export >expired.key
gpg --batch --quick-set-expire "$(gpg --with-colons --list-keys | grep ^fpr | cut -d : -f 10)" never
gpg --armor --export >Release.key
gpg --armor --export-secret-keys >secret.key`;

const BUILD = {
  deb: `for path in binaries/*/*; do
  name=$(basename "$path") version=$(basename "$(dirname "$path")")
  mkdir -p package/{DEBIAN,usr/bin}
  ln "$path" package/usr/bin
  printf '%s\\n' "Package: $name" "Version: $version-1.1" 'Architecture: all' 'Maintainer: the lab' "Description: $name" >package/DEBIAN/control
  dpkg-deb -Znone --build package "$name-$version.deb"
  rm -r package
done
apt-ftparchive --no-md5 --no-sha1 --no-sha512 packages . >Packages
apt-ftparchive release . >/tmp/Release
gpg --clearsign --output InRelease /tmp/Release`,
  rpm: `for path in binaries/*/*; do
  name=$(basename "$path") version=$(basename "$(dirname "$path")")
  printf '%s\\n' "Name: $name" "Version: $version" 'Release: 1' "Summary: $name" 'License: Apache-2.0' 'AutoReqProv: no' \\
    %description "$name" %install "install -D /mnt/$path %{buildroot}/usr/bin/$name" %files "/usr/bin/$name" >/tmp/spec
  rpmbuild -bb /tmp/spec -D '_rpmdir /mnt' -D '_binary_payload w0.ufdio' -D '__os_install_post %nil' -D '_build_id_links none'
done
rpmsign --addsign -D '_gpg_name lab' -D '__gpg /usr/bin/gpg' */*.rpm
createrepo_c .`,
};

export async function repositoryOf(minor: string, format: Format) {
  const keys = await cached(`${CACHE}/packages/key`, MAKE_KEY, async (draft) => void (await inRootfs(draft, MAKE_KEY)));
  const versions = VERSIONS.filter((version) => minorOf(version) === minor);
  return cached(repositoryFolder(minor, format), [versions, MAKE_KEY, BUILD[format]], async (draft) => {
    for (const version of versions) {
      const [from, to] = [await release(version), `${draft}/binaries/${version.slice(1)}`];
      await mkdir(to, { recursive: true });
      for (const name of NODE_BINARIES) await link(`${from}/bin/${name}`, `${to}/${name}`);
    }
    for (const name of ['secret', 'Release', 'expired']) await copyFile(`${keys}/${name}.key`, `${draft}/${name}.key`);
    await inRootfs(draft, `umask 022; gpg --import secret.key\n${BUILD[format]}\nrm -r binaries secret.key`);
  });
}
