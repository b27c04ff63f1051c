import { link, mkdir, rm, writeFile } from 'node:fs/promises';
import { execa } from 'execa';
import { CACHE } from '../layout.ts';
import { cached } from './cache.ts';
import { fromCondaForge } from './conda.ts';

export const NODE_BINARIES = ['kubeadm', 'kubelet', 'kubectl'];
export const IMAGE_BINARIES = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-proxy'];

export const releaseFolder = (version: string) => `${CACHE}/kubernetes/${version}`;

/** A release's binaries in `bin`, each with its checksum, and in `machine` the layer that makes a node of it. */
export const release = (version: string) =>
  cached(releaseFolder(version), [NODE_BINARIES, IMAGE_BINARIES], async (draft) => {
    const packages = ['server', 'node', 'client'].map((part) => `kubernetes-${part}=${version.slice(1)}`);
    const installed = await fromCondaForge(`${draft}/mamba`, packages);
    await mkdir(`${draft}/bin`);
    await mkdir(`${draft}/machine/usr/bin`, { recursive: true });
    for (const name of [...NODE_BINARIES, ...IMAGE_BINARIES]) {
      await link(`${installed}/${name}`, `${draft}/bin/${name}`);
    }
    for (const name of NODE_BINARIES) {
      await link(`${draft}/bin/${name}`, `${draft}/machine/usr/bin/${name}`);
      const { stdout } = await execa('sha256sum', [`${draft}/bin/${name}`]);
      await writeFile(`${draft}/bin/${name}.sha256`, stdout.slice(0, 64));
    }
    await rm(`${draft}/mamba`, { recursive: true });
  });
