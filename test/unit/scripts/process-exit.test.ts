import { describe, expect, it } from 'vitest';
import { MANIFESTS, upgradeKubelet, withhold, withParameters } from './commands.ts';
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

describe.runIf(IS_LINUX)('a new kubelet', () => {
  /** Notes each signal and the kubelet's restart, with the time on a clock that only `sleep` advances. */
  const noting = (script: string) =>
    script.replace(
      /^answer as_change/m,
      `note() { echo "$(</run/now) $*" >>/run/events; }
is_listener_closed() { [[ -e /run/events ]]; }
milliseconds() { cat /run/now; }
sleep() { echo $(($(</run/now) + 500)) >/run/next && mv /run/next /run/now; }
send_signal() { note "$1 $(tr '\\0' ' ' <"/proc/$2/cmdline" | cut -d ' ' -f 1)"; [[ $1 == TERM ]] || rm -r "/proc/$2"; }
restart_kubelet() { note restart kubelet; }
$&`,
    );

  it("starts after the API server's requests in flight, and the old etcd stops after the API server", () =>
    onNode((node) => {
      node.write('/run/now', '0\n');
      node.run(withParameters(upgradeKubelet, { STOP_API_SERVER: 'true' }));
      expect(node.read('/run/events')?.split('\n')).toEqual([
        '0 TERM kube-apiserver',
        '3000 restart kubelet',
        '3000 KILL kube-apiserver',
        '3000 TERM etcd',
        '3000 TERM kube-controller-manager',
        '3000 TERM kube-scheduler',
        '',
      ]);
    }, noting));

  it('stops no etcd on a node that is still in service', () =>
    onNode((node) => {
      node.write('/run/now', '0\n');
      node.run(upgradeKubelet);
      expect(node.read('/run/events')).toMatch(/^0 restart kubelet\n(?!.*TERM)/s);
    }, noting));
});
