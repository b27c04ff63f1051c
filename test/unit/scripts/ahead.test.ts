import { describe, expect, it } from 'vitest';
import { DEFERRED } from '../../../ssm/operations.ts';
import { MANIFESTS, render, restartKubelet, upgrade, withhold, withParameters } from './commands.ts';
import { manifest } from './initial-files.ts';
import { IS_LINUX, onNode } from './temporary-node.ts';

const AFTER_VERIFYING = withParameters(upgrade('kube-controller-manager'), { OPERATION: 'the-same' });
const AHEAD = withParameters(AFTER_VERIFYING, { AFTER: 'kube-scheduler' });
const FILE = `${MANIFESTS}/kube-controller-manager.yaml`;
const NEW = manifest('kube-controller-manager', 'new');

describe.runIf(IS_LINUX)('a command that is sent ahead', () => {
  it('acts once the components in AFTER are healthy', () =>
    onNode((node) => {
      node.run(render, AHEAD);
      expect(node.read(FILE)).toBe(NEW);
    }));

  it('is deferred while a component in AFTER is down, and acts when it is sent again without AFTER', () =>
    onNode((node) => {
      node.run(render, withhold('kube-controller-manager', 'kube-scheduler'));
      expect([node.send(AHEAD).exitCode, node.read(FILE)]).toEqual([DEFERRED, undefined]);
      node.run(AFTER_VERIFYING);
      expect(node.read(FILE)).toBe(NEW);
    }));

  it('is deferred while the scheduler is alive but not ready', () =>
    onNode((node) => {
      node.write('/outside/unready/10259', '');
      node.run(render);
      expect(node.send(AHEAD)).toMatchObject({ exitCode: DEFERRED, stderr: expect.stringContaining('kube-scheduler') });
      expect(node.read(FILE)).not.toBe(NEW);
    }));

  it('is deferred while a component in AFTER has another version', () =>
    onNode((node) => {
      node.run(render, withhold('kube-controller-manager'));
      const { exitCode } = node.send(withParameters(AHEAD, { AFTER_VERSION: '1.34.1' }));
      expect([exitCode, node.read(FILE)]).toEqual([DEFERRED, undefined]);
    }));

  it('leaves the watchdog armed for a component that has not come up', () =>
    onNode((node) => {
      node.run(render, upgrade('kube-scheduler'));
      const { exitCode } = node.send(withParameters(restartKubelet, { AFTER: 'kube-scheduler' }));
      expect([exitCode, node.isWatchdogArmed]).toEqual([DEFERRED, true]);
    }));
});

it.runIf(IS_LINUX)('etcd keeps its manifest until an API server that is shutting down has exited', () =>
  onNode(
    (node) => {
      node.run(render, withhold('kube-apiserver'));
      expect(node.send(upgrade('etcd')).stderr).toContain('kube-apiserver still runs');
      expect(node.read(`${MANIFESTS}/etcd.yaml`)).toBe(manifest('etcd', 'old'));
    },
    // From the swap on, the API server's process lingers.
    (script) =>
      script.includes('UPGRADE=')
        ? script.replace('answer as_change <', 'pid_of() { [[ $1 != kube-apiserver ]] || echo 5000001; }\n$&')
        : script,
  ),
);
