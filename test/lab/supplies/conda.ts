import { execa } from 'execa';
import { onPath } from './host.ts';

/** Installs packages of conda-forge below `folder`, and returns the folder of their programs. */
export async function fromCondaForge(folder: string, packages: string[]) {
  if (!(await onPath('micromamba'))) {
    throw new Error(
      'The lab takes Kubernetes from conda-forge with micromamba, which is not on PATH. ' +
        'Install it (https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html) and try again.',
    );
  }
  await execa(
    'micromamba',
    [
      'create',
      '--yes',
      '--no-deps',
      '--override-channels',
      '--channel',
      'conda-forge',
      '--root-prefix',
      folder,
      '--prefix',
      `${folder}/env`,
      ...packages,
    ],
    { env: { HOME: folder } },
  );
  return `${folder}/env/bin`;
}
