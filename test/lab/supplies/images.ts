import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { copyFile, mkdir, mkdtemp, rename, rm, stat, symlink, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { execa } from 'execa';
import { compareVersions } from '../../../core/policy/version.ts';
import { CACHE, REGISTRY, ROOTFS } from '../layout.ts';
import { cached, isBuiltFrom, noteRecipe } from './cache.ts';
import { fromCondaForge } from './conda.ts';
import { IMAGE_BINARIES, releaseFolder } from './kubernetes.ts';

export const IMAGES = `${CACHE}/images`;
export const MANIFEST_TYPE = 'application/vnd.oci.image.manifest.v1+json';
export const BROKEN_IMAGE_SAYS = 'this image was built to exit at start';

/** A path in the image, and what goes there. */
type Files = Record<string, { copy: string } | { script: string } | { link: string }>;

const PAUSE = `[ "$1" = -v ] && exit 0
trap 'exit 0' TERM INT
sleep 2147483647 & wait`;
const serve = (...ports: number[]) => `trap 'exit 0' TERM INT
${ports.map((port) => `httpd -f -p ${port} -h /www &`).join('\n')}
wait`;

/** What every image holds: a shell, and the loader and libc that even "static" Kubernetes binaries want. */
async function baseFiles(): Promise<Files> {
  const applets = ['sh', 'sleep', 'httpd', 'wget'].map((name) => [`/bin/${name}`, { link: 'busybox' }]);
  const pages = ['index.html', 'health', 'ready'].map((name) => [`/www/${name}`, { script: 'ok' }]);
  return {
    '/bin/busybox': { copy: `${ROOTFS}/bin/busybox` },
    ...Object.fromEntries([...applets, ...pages]),
    ...(await librariesOf('/usr/bin/curl', /ld-linux|libc\.|libresolv/)),
  };
}

async function librariesOf(program: string, only = /./): Promise<Files> {
  const { stdout } = await execa('chroot', [ROOTFS, 'ldd', program]);
  const files: Files = {};
  for (const path of stdout.match(/\/\S+/g)?.filter((each) => only.test(each)) ?? []) {
    files[path] = { copy: ROOTFS + (await execa('chroot', [ROOTFS, 'realpath', path])).stdout };
  }
  return files;
}

async function iptablesFiles(): Promise<Files> {
  const multi = '/usr/sbin/xtables-nft-multi';
  const names = ['iptables', 'ip6tables'].flatMap((name) => [name, `${name}-save`, `${name}-restore`]);
  const { stdout } = await execa('chroot', [ROOTFS, 'sh', '-c', 'ls /usr/lib/*/xtables/*.so /usr/lib/*/libm.so.6']);
  return {
    [multi]: { copy: ROOTFS + multi },
    ...(await librariesOf(multi)),
    ...Object.fromEntries(names.map((name) => [`/usr/sbin/${name}`, { link: multi }])),
    ...Object.fromEntries(stdout.split('\n').map((path) => [path, { copy: ROOTFS + path }])),
  };
}

async function storeJson(mediaType: string, value: object) {
  const text = JSON.stringify(value);
  const digest = `sha256:${createHash('sha256').update(text).digest('hex')}`;
  await writeFile(`${IMAGES}/blobs/${digest}`, text);
  return { mediaType, digest, size: text.length };
}

async function storeLayer(files: Files) {
  const root = await mkdtemp(`${IMAGES}/layer-`);
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(root + path), { recursive: true });
    if ('copy' in content) await copyFile(content.copy, root + path);
    else if ('link' in content) await symlink(content.link, root + path);
    else await writeFile(root + path, `#!/bin/sh\n${content.script}\n`, { mode: 0o755 });
  }
  await execa('tar', ['-C', root, '--mode=go+rX', '-cf', `${root}.tar`, '.']);
  const digest = `sha256:${(await execa('sha256sum', [`${root}.tar`])).stdout.slice(0, 64)}`;
  const { size } = await stat(`${root}.tar`);
  await rename(`${root}.tar`, `${IMAGES}/blobs/${digest}`);
  await rm(root, { recursive: true });
  return { mediaType: 'application/vnd.oci.image.layer.v1.tar', digest, size };
}

async function publish(reference: string, files: () => Files | Promise<Files>, entrypoint?: string, note?: string) {
  const tagFile = `${IMAGES}/tags/${reference}`;
  const contents = { ...(await baseFiles()), ...(await files()) };
  if (isBuiltFrom(tagFile, [contents, entrypoint])) return;
  await mkdir(`${IMAGES}/blobs`, { recursive: true });
  await mkdir(dirname(tagFile), { recursive: true });
  const layer = await storeLayer(contents);
  const config = await storeJson('application/vnd.oci.image.config.v1+json', {
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    os: 'linux',
    config: {
      Env: ['PATH=/usr/local/bin:/usr/sbin:/bin'],
      Entrypoint: entrypoint && [entrypoint],
      Labels: note && { 'org.opencontainers.image.description': note },
    },
    rootfs: { type: 'layers', diff_ids: [layer.digest] },
  });
  const manifest = { schemaVersion: 2, mediaType: MANIFEST_TYPE, config, layers: [layer] };
  await writeFile(`${tagFile}.draft`, (await storeJson(MANIFEST_TYPE, manifest)).digest);
  await rename(`${tagFile}.draft`, tagFile);
  await noteRecipe(tagFile, [contents, entrypoint]);
}

/** The tag that this release's kubeadm expects of an image. */
export async function tagOf(image: string, version: string) {
  const { stdout } = await execa(`${releaseFolder(version)}/bin/kubeadm`, [
    'config',
    'images',
    'list',
    '--kubernetes-version',
    version,
    '--image-repository',
    REGISTRY,
  ]);
  return new RegExp(`/${image}:(\\S+)`).exec(stdout)?.[1];
}

export async function publishRelease(version: string) {
  for (const name of IMAGE_BINARIES) {
    await publish(`${name}:${version}`, async () => ({
      [`/usr/local/bin/${name}`]: { copy: `${releaseFolder(version)}/bin/${name}` },
      ...(name === 'kube-proxy' ? await iptablesFiles() : {}),
    }));
  }
  await publish(`pause:${await tagOf('pause', version)}`, () => ({ '/pause': { script: PAUSE } }), '/pause');
  await publish(
    `coredns:${await tagOf('coredns', version)}`,
    () => ({ '/coredns': { script: serve(8080, 8181) } }),
    '/coredns',
    'A stand-in for CoreDNS: it answers the health checks, and no DNS query',
  );
}

/** The repository in which the image `coredns` answers DNS queries. */
export const REAL_DNS = 'real';

/** conda-forge has only CoreDNS 1.8.4, which lacks the option `disable` that kubeadm's Corefile gives to `cache`. */
export async function publishCoreDns(version: string) {
  const packages = ['coredns=1.8.4'];
  const folder = await cached(`${CACHE}/coredns`, packages, async (draft) => {
    await copyFile(`${await fromCondaForge(`${draft}/mamba`, packages)}/coredns`, `${draft}/coredns`);
    await rm(`${draft}/mamba`, { recursive: true });
  });
  const script = `busybox grep -v '^ *disable ' "$2" >/dev/shm/Corefile
exec /usr/local/bin/coredns -conf /dev/shm/Corefile`;
  await publish(
    `${REAL_DNS}/coredns:${await tagOf('coredns', version)}`,
    async () => ({
      '/coredns': { script },
      '/usr/local/bin/coredns': { copy: `${folder}/coredns` },
      ...(await librariesOf('/lib/x86_64-linux-gnu/libpthread.so.0')),
      '/lib/x86_64-linux-gnu/libpthread.so.0': { copy: `${ROOTFS}/lib/x86_64-linux-gnu/libpthread.so.0` },
    }),
    '/coredns',
  );
}

/** Like the images that Kubernetes built, up to 3.5.21-0, an older one has no etcdutl. */
export function publishEtcd({ bin, tag }: { bin: string; tag: string }) {
  const programs = ['etcd', 'etcdctl', ...(compareVersions(tag, '3.5.21-0') > 0 ? ['etcdutl'] : [])]
    .filter((name) => existsSync(`${bin}/${name}`))
    .map((name) => [`/usr/local/bin/${name}`, { copy: `${bin}/${name}` }]);
  return publish(`etcd:${tag}`, () => Object.fromEntries(programs));
}

/** `web` is a small HTTP server for workloads, and `broken` is any component that exits at start. */
export async function publishTestImages() {
  await publish('web:1', () => ({ '/web': { script: serve(8080) } }), '/web');
  const crash = { script: `echo "$0: ${BROKEN_IMAGE_SAYS}" >&2\nexit 1` };
  const programs = [...IMAGE_BINARIES, 'etcd'].map((name) => [`/usr/local/bin/${name}`, crash]);
  await publish('broken:1', () => ({ ...Object.fromEntries(programs), '/coredns': crash }), '/coredns');
}
