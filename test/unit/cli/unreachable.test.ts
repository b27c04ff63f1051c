import { createServer } from 'node:http';
import { expect, it, vi } from 'vitest';
import { describeFailure } from '../../../cli/failure.ts';
import { onLoopback } from '../loopback.ts';
import { scratchFolder } from '../scratch-folder.ts';
import { commandLine } from './command-line.ts';

const closed = await onLoopback(createServer());
await closed.close();

const folder = scratchFolder();
vi.stubEnv('AWS_ENDPOINT_URL', closed.url);
vi.stubEnv('AWS_CONFIG_FILE', folder.write('config', ''));
vi.stubEnv(
  'AWS_SHARED_CREDENTIALS_FILE',
  folder.write('credentials', '[shop]\naws_access_key_id=test\naws_secret_access_key=test\n'),
);
const clusters = folder.write(
  'clusters.yaml',
  'clusters:\n  shop: { account: "111111111111", region: eu-west-1, profile: shop, kubeconfigSecret: k }',
);

it.each(['status shop', 'status', 'fleet --to v1.34.3 --yes'])(
  '`%s` names the cause and the remedy when nothing listens at the endpoint',
  async (line) => {
    const { exitCode, stderr } = await commandLine('--clusters', clusters, ...line.split(' '));
    expect(stderr).toContain(
      `The deployment could not be reached: connect ECONNREFUSED ${new URL(closed.url).host}. Check the network`,
    );
    expect(exitCode).toBe(1);
  },
);

it('names the code of a connection that was refused at every address', () => {
  const error = Object.assign(new AggregateError([]), { code: 'ECONNREFUSED', $metadata: {} });
  expect(describeFailure(error)).toContain('could not be reached: ECONNREFUSED. Check');
});

it("does not blame the network for a file's error", () => {
  expect(describeFailure(Object.assign(new Error('no such file'), { syscall: 'open' }))).toBe('no such file');
});
