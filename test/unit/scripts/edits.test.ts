import { describe, expect, it } from 'vitest';
import { digestOf } from '../../../core/kubeadm/manifest.ts';
import * as commands from './commands.ts';
import { amended, type Command, later, MANIFESTS, PKI, render, restore, upgrade, withhold } from './commands.ts';
import { manifest } from './initial-files.ts';
import { killBefore } from './kill-points.ts';
import { IS_LINUX, onNode, type TemporaryNode } from './temporary-node.ts';

const FILE = `${MANIFESTS}/kube-scheduler.yaml`;
const [OLD, NEW] = [manifest('kube-scheduler', 'old'), manifest('kube-scheduler', 'new')];
const EDITED = `${NEW} - --profiling=false\n`;
const MERGED = `${OLD} - --profiling=false\n`;
const [STOP, UPGRADE] = [withhold('kube-scheduler'), upgrade('kube-scheduler')];
const RESTORE = later(restore('kube-scheduler'));

const having = (seen: string, command: Command) => amended(command, { KNOWN: digestOf(seen) });

function expectRefusal(node: TemporaryNode, command: Command) {
  expect(node.send(command)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/Somebody has changed or removed .*kube-scheduler\.yaml/),
  });
}

describe.runIf(IS_LINUX).each([
  ['edited', EDITED],
  ['removed', undefined],
])('a manifest that somebody has %s', (_, text) => {
  const change = (node: TemporaryNode) => (text ? node.write(FILE, text) : node.delete(FILE));

  it('since the plan is neither withheld nor upgraded, and nothing is stopped with it', () =>
    onNode((node) => {
      node.run(render);
      change(node);
      const KNOWN = [OLD, manifest('kube-apiserver', 'old')].map((each) => digestOf(each)).join(' ');
      expectRefusal(node, amended(withhold('kube-apiserver', 'kube-scheduler'), { KNOWN }));
      expectRefusal(node, having(OLD, UPGRADE));
      expect([node.read(FILE), node.isWithheld('kube-apiserver')]).toEqual([text, false]);
    }));

  it('does not keep the API server from going back in an outage', () =>
    onNode((node) => {
      node.run(render, upgrade('kube-apiserver', 'kube-scheduler'));
      change(node);
      const stop = amended(later(withhold('kube-apiserver', 'kube-scheduler')), { OPTIONAL: 'kube-scheduler' });
      expect(node.send(stop)).toMatchObject({
        exitCode: 0,
        stdout: expect.stringContaining('"leftAlone":"kube-scheduler"'),
      });
      expect([node.read(FILE), node.isWithheld('kube-apiserver')]).toEqual([text, true]);
    }));

  it('since the upgrade is left alone by a rollback, and by the guard, which still puts the others back', () =>
    onNode((node) => {
      node.run(render, UPGRADE, withhold('kube-apiserver'));
      change(node);
      expectRefusal(node, later(STOP));
      expectRefusal(node, RESTORE);
      node.silence(130);
      expect([node.read(FILE), node.read('/etc/kubernetes/scheduler.conf')]).toEqual([text, 'renewed\n']);
      expect(node.isWithheld('kube-apiserver')).toBe(false);
    }));
});

describe.runIf(IS_LINUX)('a manifest', () => {
  it('that somebody has put in place of a withheld one is not overwritten', () =>
    onNode((node) => {
      node.run(render, STOP);
      node.write(FILE, EDITED);
      expectRefusal(node, UPGRADE);
      node.silence(130);
      expect(node.read(FILE)).toBe(EDITED);
    }));

  it("of replank's own is not taken for an edit when the guard is cut off while it replaces it", () =>
    onNode((node) => {
      node.run(render, UPGRADE);
      // What the guard has done just before it renames the old manifest into place.
      node.write(`${commands.STATE}/placed/kube-scheduler`, `${digestOf(OLD)}\n`);
      node.silence(130);
      expect(node.read(FILE)).toBe(OLD);
    }));

  it("of etcd's that somebody has edited since it gained TLS does not keep the guard from the API server", () =>
    onNode((node) => {
      const [etcd, edited] = [`${MANIFESTS}/etcd.yaml`, '- --listen-client-urls=https://127.0.0.1:2379\n'];
      node.run(render, withhold('kube-apiserver'), upgrade('etcd'));
      node.write(etcd, edited);
      node.startProcesses('etcd');
      node.silence(130);
      expect([node.read(etcd), node.isWithheld('kube-apiserver')]).toEqual([edited, false]);
    }));
});

describe.runIf(IS_LINUX)('an edit that has been merged into the old manifest', () => {
  function mergeEdit(node: TemporaryNode) {
    node.run(render, UPGRADE);
    node.write(FILE, EDITED);
    node.run(later(commands.storeMerged('kube-scheduler', MERGED)));
  }

  it('goes back with a rollback', () =>
    onNode((node) => {
      mergeEdit(node);
      node.run(having(EDITED, RESTORE));
      expect(node.read(FILE)).toBe(MERGED);
    }));

  it('goes back with the guard, if the rollback is cut off', () =>
    onNode((node) => {
      mergeEdit(node);
      killBefore(node, having(EDITED, RESTORE), /^mv .* \/etc\/kubernetes\/manifests\/kube-scheduler\.yaml$/);
      node.silence(130);
      expect(node.read(FILE)).toBe(MERGED);
    }));

  it('is what the next attempt goes back to, if the component was stopped', () =>
    onNode((node) => {
      mergeEdit(node);
      node.run(having(EDITED, later(STOP)), later(commands.carryBackups()));
      node.run(amended(RESTORE, { BACKUP: commands.NEXT_BACKUP }));
      expect(node.read(FILE)).toBe(MERGED);
    }));

  it('does not overwrite a second edit', () =>
    onNode((node) => {
      mergeEdit(node);
      node.write(FILE, `${EDITED} - --v=4\n`);
      expectRefusal(node, having(EDITED, RESTORE));
      expect(node.read(FILE)).toBe(`${EDITED} - --v=4\n`);
    }));

  it('is forgotten once its author has taken it back', () =>
    onNode((node) => {
      mergeEdit(node);
      node.write(FILE, NEW);
      node.run(later(commands.storeMerged('kube-scheduler', '')), RESTORE);
      expect(node.read(FILE)).toBe(OLD);
    }));
});

describe.runIf(IS_LINUX)('a certificate that somebody has replaced since its renewal', () => {
  it.each<[string, (node: TemporaryNode) => unknown]>([
    ['a rollback', (node) => node.run(later(restore('kube-apiserver')))],
    ['the guard', (node) => node.silence(130)],
  ])('survives %s together with its key, while the other credentials go back', (_, goBack) =>
    onNode((node) => {
      node.run(render, upgrade('kube-apiserver'));
      node.write(`${PKI}/apiserver.crt`, "the company's\n");
      goBack(node);
      const files = [`${PKI}/apiserver.crt`, `${PKI}/apiserver.key`, '/etc/kubernetes/admin.conf'];
      expect(files.map((path) => node.read(path))).toEqual(["the company's\n", 'renewed\n', 'original\n']);
    }),
  );
});
