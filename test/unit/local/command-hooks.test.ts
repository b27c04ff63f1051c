import { expect, it } from 'vitest';
import { asLocalHooks, commandHooks } from '../../../local/command-hooks.ts';

const clusterWith = (hook: object) =>
  ({
    name: 'a',
    file: '/tmp/clusters.yaml',
    settings: { hooks: [{ name: 'check', at: 'before-run', ...hook }] },
  }) as never;
const EVENT = {
  version: 1,
  hook: 'check',
  at: 'before-run',
  idempotencyKey: 'k',
  deadline: '2020-01-01T00:00:00Z',
  cluster: '$(a)',
  runId: '',
  kind: '',
  to: '',
  direction: 'forward',
};

it.each([
  [['sh', '-c', 'grep -o "cluster[^,]*"'], { result: 'continue', message: 'cluster":"$(a)"' }],
  [['sh', '-c', 'echo one; echo two >&2; exit 75'], { result: 'wait', message: 'two' }],
  [['sh', '-c', 'pwd; exit 3'], { result: 'fail', message: '/tmp' }],
  [['no-such-program'], { result: 'fail', message: expect.stringContaining('ENOENT') }],
])('the command %j answers %j', async (command, answer) => {
  const cluster = clusterWith({ command });
  expect(await commandHooks(cluster).get(asLocalHooks(cluster)?.[0]?.lambda ?? '')?.(EVENT)).toEqual(answer);
});

it('a hook without a command is not skipped', () => {
  expect(() => asLocalHooks(clusterWith({ lambda: 'check' }))).toThrow('has no command');
});
