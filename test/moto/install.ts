import { rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { cached } from '../lab/supplies/cache.ts';

// conda-forge's moto does not bring what its server and its Step Functions engine import.
const PACKAGES = [
  'moto=5.1.22',
  'python=3.14',
  'antlr4-python3-runtime=4.13.2',
  'jsonpath-ng=1.8.0',
  'docker-py=7.1.0',
  'flask=3.1.3',
  'flask-cors=6.0.2',
];

async function create(folder: string) {
  const root = join(folder, 'mamba');
  await execa(
    'micromamba',
    [
      'create',
      '--yes',
      '--override-channels',
      '--channel',
      'conda-forge',
      '--root-prefix',
      root,
      '--prefix',
      join(folder, 'env'),
      ...PACKAGES,
    ],
    { env: { HOME: root } },
  ).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
    throw new Error('This test takes moto from conda-forge with micromamba, which is not on PATH. Install it first.');
  });
  await rm(root, { recursive: true });
}

/** A Python that has moto. It is installed once, in the user's cache folder. */
export async function pythonWithMoto() {
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
  return join(await cached(join(cache, 'replank', 'moto'), PACKAGES, create), 'env', 'bin', 'python');
}
