import { defineConfig } from 'vitest/config';
import { OFFLINE } from './test/offline.ts';

const env = { ...OFFLINE, POWERTOOLS_LOG_LEVEL: 'SILENT' };

export default defineConfig({
  test: {
    // By default one core is left free, which on two is half.
    maxWorkers: '100%',
    projects: [
      { test: { name: 'unit', env, include: ['test/unit/**/*.test.ts'], testTimeout: 300_000, hookTimeout: 300_000 } },
      // Each of these is one whole run in the simulator, or several.
      {
        test: {
          name: 'scenarios',
          env,
          include: ['test/scenarios/*.test.ts'],
          testTimeout: 600_000,
          hookTimeout: 600_000,
        },
      },
      {
        test: {
          name: 'security',
          env,
          include: ['test/security/*.test.ts'],
          testTimeout: 300_000,
          hookTimeout: 300_000,
        },
      },
      // Its hooks pack and install the package.
      {
        test: { name: 'package', env, include: ['test/package/*.test.ts'], testTimeout: 600_000, hookTimeout: 900_000 },
      },
      // The first run installs moto in its hook.
      { test: { name: 'moto', env, include: ['test/moto/*.test.ts'], testTimeout: 300_000, hookTimeout: 600_000 } },
      {
        test: {
          name: 'lab',
          env,
          include: ['test/lab/scenarios/*.test.ts'],
          // There is one lab.
          fileParallelism: false,
          testTimeout: 1_200_000,
          hookTimeout: 1_200_000,
        },
      },
    ],
  },
});
