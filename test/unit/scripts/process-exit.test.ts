import { describe, expect, it } from 'vitest';
import { MANIFESTS, withhold, withParameters } from './commands.ts';
import { IS_LINUX, onNode } from './temporary-node.ts';

/** The API server closes its listener but keeps running, until systemd-run, if that works, kills the process. */
const confined = (systemdRun: string) => (script: string) =>
  script.replace(
    /^answer as_change/m,
    `is_listener_closed() { :; }; kubelet_sync() { :; }; IN_FLIGHT_SECONDS=0
kill() { echo 'kill: Permission denied' >&2 && return 1; }
systemd-run() { ${systemdRun}; }
$&`,
  );

// On Ubuntu the SSM agent is a snap, whose AppArmor label may not signal a container's process.
describe.runIf(IS_LINUX)('an API server that root may not signal', () => {
  it('is ended through systemd', () =>
    onNode((node) => {
      expect(node.send(withhold('kube-apiserver'))).toMatchObject({ exitCode: 0, stderr: '' });
      expect(node.read('/run/signalled')).toMatch(/kill -s KILL 5000001\n$/);
    }, confined('echo "$*" >/run/signalled; rm -r /proc/5000001')));

  it('is named in an error if that fails too', () =>
    onNode((node) => {
      expect(node.send(withhold('kube-apiserver')).stderr).toMatch(/could not signal the process 5000001.*no bus/);
    }, confined('echo no bus >&2; false')));
});

describe.runIf(IS_LINUX)('requests in flight', () => {
  /** The clock is a file, which only `sleep` advances. */
  const onFileClock = (script: string) =>
    script.replace(
      /^answer as_change/m,
      `is_listener_closed() { :; }; kubelet_sync() { :; }
milliseconds() { cat /run/now; }
sleep() { echo $(($(</run/now) + 500)) >/run/next && mv /run/next /run/now; }
send_signal() { cat /run/now >/run/killed-at; rm -r "/proc/$2"; }
$&`,
    );

  it('get three seconds from the closing of the listener, however late the next command comes', () =>
    onNode((node) => {
      const manifest = node.read(`${MANIFESTS}/kube-apiserver.yaml`) ?? '';
      node.write('/run/now', '10000\n');
      expect(node.send(withParameters(withhold('kube-apiserver'), { EARLY: 'true' })).exitCode).toBe(0);
      expect(node.read('/run/killed-at')).toBeUndefined();
      // The kubelet's stub ends a process without a manifest as soon as any script starts.
      node.write(`${MANIFESTS}/kube-apiserver.yaml`, manifest);
      node.write('/run/now', '12000\n');
      expect(node.send(withhold('kube-apiserver')).exitCode).toBe(0);
      expect(node.read('/run/killed-at')).toBe('13000\n');
    }, onFileClock));
});
