import { describe, expect, it } from 'vitest';
import { COMPONENTS } from '../../../core/kubeadm/components.ts';
import { readyToRestoreEtcd } from './cases.ts';
import * as commands from './commands.ts';
import { DATA_DIR, inRollback, MANIFESTS, NEXT_BACKUP, withParameters } from './commands.ts';
import { DATABASE } from './initial-files.ts';
import { killBefore } from './kill-points.ts';
import { IS_LINUX, onNode, type TemporaryNode } from './temporary-node.ts';

const MOVING_DATA_IN = /^mv .* \/var\/lib\/etcd\/member$/;

const startsOnNothing = (node: TemporaryNode) => !node.lacksManifest('etcd') && node.read(DATABASE) === undefined;

describe.runIf(IS_LINUX)('after a kill', () => {
  it('a swap does not start etcd on an empty data folder', () =>
    onNode((node) => {
      node.run(commands.withhold('kube-apiserver'), commands.snapshotMember);
      killBefore(node, commands.recoverMember, MOVING_DATA_IN);
      node.send(inRollback(commands.restore('etcd')));
      expect(startsOnNothing(node)).toBe(false);
    }));

  it("the next attempt's watchdog does not start etcd on an empty data folder", () =>
    onNode((node) => {
      killBefore(node, readyToRestoreEtcd(node), MOVING_DATA_IN);
      node.run(commands.carryBackups(), withParameters(commands.withhold(...COMPONENTS), { BACKUP: NEXT_BACKUP }));
      node.staySilentFor(130);
      expect(startsOnNothing(node)).toBe(false);
    }));

  it('recover-member leaves no unpacker pod behind when it refuses', () =>
    onNode((node) => {
      node.run(commands.withhold('kube-apiserver'), commands.snapshotMember);
      killBefore(node, commands.recoverMember, /^sync \/etc\/kubernetes\/manifests$/);
      expect(node.send(commands.recoverMember).stderr).toContain('cannot prove');
      expect(node.paths(MANIFESTS)).not.toContain(`${MANIFESTS}/replank-unpack.yaml`);
    }));

  it("a second try leaves no copy of the snapshot in etcd's data folder", () =>
    onNode((node) => {
      killBefore(node, commands.snapshot, /^sync .*\/results\//);
      node.run(commands.snapshot);
      expect(node.paths(DATA_DIR)).toEqual([DATABASE]);
    }));

  it('a manifest that replank has put back, and somebody else then moves, is not treated as removed by replank', () =>
    onNode((node) => {
      node.run(commands.render);
      killBefore(node, commands.upgrade('etcd'), /^rm .*\/withheld\/etcd$/);
      node.run(commands.upgrade('etcd'));
      node.delete(`${MANIFESTS}/etcd.yaml`);
      expect(node.send(commands.carryBackups()).stderr).toContain('replank did not take it');
    }));

  it('a second try leaves no copy of admin.conf', () =>
    onNode((node) => {
      node.run(commands.prepull());
      const commit = commands.commit('coredns', 'patch kube-system:deployment:coredns new');
      killBefore(node, commit, /^rm .*admin\.conf$/);
      node.run(commit);
      expect(node.read('/run/replank-admin.conf')).toBeUndefined();
    }));
});
