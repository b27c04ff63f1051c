import { expect, it, vi } from 'vitest';
import { StepFailed } from '../../../core/run/errors.ts';
import { SendAheadHosts } from '../../../lambdas/clients/run-command/hosts.ts';
import { startSandboxes } from '../../../lambdas/rehearsal/sandboxes.ts';

const node = { name: 'cp1', criSocket: '', target: { words: [] } };
const start = () => startSandboxes({}, { withData: node, others: [] });

it('a sandbox whose command is too large for SSM does not fail the plan, but an unexpected error does', async () => {
  const run = vi.spyOn(SendAheadHosts.prototype, 'run');
  run.mockRejectedValue(new StepFailed("rehearse and its parameters pass SSM's limit of 64 KB."));
  await expect(start()).resolves.toBeUndefined();
  run.mockRejectedValue(new Error('Access denied'));
  await expect(start()).rejects.toThrow('Access denied');
});
