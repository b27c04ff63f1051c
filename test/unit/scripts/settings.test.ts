import { describe, expect, it } from 'vitest';
import { clean, prepull, RUN, render, restartKubelet, STATE, snapshot, upgradeKubelet } from './commands.ts';
import { IS_LINUX, onNode } from './temporary-node.ts';

const CONFIG = '/var/lib/kubelet/config.yaml';

describe.runIf(IS_LINUX)("a restarted kubelet's health is asked", () => {
  it.each<[string, string[], Record<string, string>, string]>([
    [
      'at its default port',
      [],
      { [CONFIG]: '# healthzPort: 1\nlogging:\n  healthzPort: 2\n' },
      'http://127.0.0.1:10248',
    ],
    [
      'as its file says',
      [],
      { [CONFIG]: 'healthzBindAddress: "::1"\r\nhealthzPort: 10348 # moved\r\n' },
      'http://[::1]:10348',
    ],
    [
      'as the JSON file of --config says',
      ['--config', '/etc/kubelet.json'],
      { [CONFIG]: 'healthzPort: 1\n', '/etc/kubelet.json': '{\n  "kind": "x",\n  "healthzPort": 2\n}' },
      'http://127.0.0.1:2',
    ],
    [
      'as its last drop-in says',
      ['--config-dir=/etc/d'],
      {
        [CONFIG]: 'healthzPort: 1',
        '/etc/d/a.conf': 'healthzPort: 2',
        '/etc/d/b/c.conf': 'healthzPort: 3',
        '/etc/d/z.bak': 'healthzPort: 4',
      },
      'http://127.0.0.1:3',
    ],
    ['as its flag says', ['--healthz-port=5'], { [CONFIG]: 'healthzPort: 1\n' }, 'http://127.0.0.1:5'],
    [
      'at its own port, if the endpoint is off',
      [],
      { [CONFIG]: 'healthzPort: 0\nport: 9\nreadOnlyPort: 8\n' },
      'https://127.0.0.1:9',
    ],
  ])('%s', (_, flags, files, origin) =>
    onNode((node) => {
      for (const [path, text] of Object.entries(files)) node.write(path, text);
      node.startKubelet(flags.map((flag) => flag.replace(/\/etc.*/, (path) => node.resolve(path))));
      node.startKubelet(['--healthz-port=666'], true);
      node.write('/outside/kubelet-health', `${origin}/healthz`);
      expect(node.send(restartKubelet)).toMatchObject({ exitCode: 0, stderr: '' });
    }),
  );
});

it.runIf(IS_LINUX)("a component is found by its logs in the kubelet's podLogsDir, also once the kubelet has died", () =>
  onNode((node) => {
    node.write('/etc/kubelet.yaml', `podLogsDir: ${node.resolve('/var/elsewhere')}\n`);
    node.startKubelet([`--config=${node.resolve('/etc/kubelet.yaml')}`]);
    expect(node.send(snapshot).stderr).toContain('etcd is not running');
    node.delete('/proc/5000010');
    node.write(`/var/elsewhere/kube-system_etcd-node_${'0'.repeat(32)}/etcd/0.log`, '');
    expect(node.send(snapshot)).toMatchObject({ exitCode: 0 });
  }),
);

it.runIf(IS_LINUX)("etcdctl does not get the SSM agent's proxy", () =>
  onNode(
    (node) => expect(node.send(snapshot)).toMatchObject({ exitCode: 0, stderr: '' }),
    (script) => `export https_proxy=proxy.test HTTP_PROXY=proxy.test\n${script}`,
  ),
);

it
  .runIf(IS_LINUX)
  .each([
    'panic: unrecognized feature gate',
    'E1231 run.go:72] "command failed" err="no"',
    'fatal error: out of memory',
  ])('a kubelet that ends with %s is reported with that line first', (cause) =>
  onNode((node) => {
    node.write('/outside/kubelet-health', 'nowhere');
    node.write(
      '/outside/journal',
      `panic: of an earlier start\nStarted\n${cause}\n${'\truntime/proc.go:283\n'.repeat(200)}Failed\n`,
    );
    const { stderr } = node.send(restartKubelet);
    expect(stderr).toContain(`It said: ${cause}\n`);
    expect(stderr).toMatch(/\nFailed\n$/);
  }),
);

describe.runIf(IS_LINUX)('where /var is mounted noexec', () => {
  it('binaries are staged in /opt, installed from there, and cleaned away', () =>
    onNode((node) => {
      node.write('/outside/noexec', '/var');
      node.run(render, prepull(), upgradeKubelet);
      expect(node.read(`/opt/replank/staging/${RUN}/bin/kubelet`)).toBe('new kubelet\n');
      expect(node.paths(`${STATE}/staging`).filter((path) => path.includes('/bin/'))).toEqual([]);
      expect(node.read('/usr/bin/kubelet')).toBe('new kubelet\n');
      node.run(clean());
      expect(node.paths('/opt')).toEqual([]);
    }));

  it('and /opt too, the error names the mount option', () =>
    onNode((node) => {
      node.write('/opt/other', '');
      node.write('/outside/noexec', '/var /opt');
      expect(node.send(render).stderr).toContain('are mounted noexec');
    }));
});
