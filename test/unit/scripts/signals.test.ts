/** On Ubuntu the SSM agent is a snap, whose AppArmor label may not signal a container's process. */
import { describe, expect, it } from 'vitest';
import { withhold } from './commands.ts';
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
