import { describe, expect, it } from 'vitest';
import { digestOf } from '../../../core/kubeadm/manifest.ts';
import * as commands from './commands.ts';
import {
  type Command,
  inRollback,
  MANIFESTS,
  PKI,
  render,
  restore,
  upgrade,
  withhold,
  withParameters,
} from './commands.ts';
import { manifest } from './initial-files.ts';
import { killBefore } from './kill-points.ts';
import { IS_LINUX, onNode, type TemporaryNode } from './temporary-node.ts';

const FILE = `${MANIFESTS}/kube-scheduler.yaml`;
const [OLD, NEW] = [manifest('kube-scheduler', 'old'), manifest('kube-scheduler', 'new')];
const EDITED = `${NEW} - --profiling=false\n`;
const MERGED = `${OLD} - --profiling=false\n`;
const [STOP, UPGRADE] = [withhold('kube-scheduler'), upgrade('kube-scheduler')];
const RESTORE = inRollback(restore('kube-scheduler'));

const withKnown = (seen: string, command: Command) => withParameters(command, { KNOWN: digestOf(seen) });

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

  it('since the plan is neither removed nor upgraded, and nothing is stopped with it', () =>
    onNode((node) => {
      node.run(render);
      change(node);
      const KNOWN = [OLD, manifest('kube-apiserver', 'old')].map((each) => digestOf(each)).join(' ');
      expectRefusal(node, withParameters(withhold('kube-apiserver', 'kube-scheduler'), { KNOWN }));
      expectRefusal(node, withKnown(OLD, UPGRADE));
      expect([node.read(FILE), node.lacksManifest('kube-apiserver')]).toEqual([text, false]);
    }));

  it('does not keep the API server from going back in an outage', () =>
    onNode((node) => {
      node.run(render, upgrade('kube-apiserver', 'kube-scheduler'));
      change(node);
      const stop = withParameters(inRollback(withhold('kube-apiserver', 'kube-scheduler')), {
        OPTIONAL: 'kube-scheduler',
      });
      expect(node.send(stop)).toMatchObject({
        exitCode: 0,
        stdout: expect.stringContaining('"leftAlone":"kube-scheduler"'),
      });
      expect([node.read(FILE), node.lacksManifest('kube-apiserver')]).toEqual([text, true]);
    }));

  it('since the upgrade is left alone by a rollback, and by the watchdog, which still puts the others back', () =>
    onNode((node) => {
      node.run(render, UPGRADE, withhold('kube-apiserver'));
      change(node);
      expectRefusal(node, inRollback(STOP));
      expectRefusal(node, RESTORE);
      node.staySilentFor(130);
      expect([node.read(FILE), node.read('/etc/kubernetes/scheduler.conf')]).toEqual([text, 'renewed\n']);
      expect(node.lacksManifest('kube-apiserver')).toBe(false);
    }));
});

describe.runIf(IS_LINUX)('a manifest', () => {
  it('that somebody has put in place of a removed manifest is not overwritten', () =>
    onNode((node) => {
      node.run(render, STOP);
      node.write(FILE, EDITED);
      expectRefusal(node, UPGRADE);
      node.staySilentFor(130);
      expect(node.read(FILE)).toBe(EDITED);
    }));

  it("of replank's own is not taken for an edit when the watchdog is cut off while it replaces it", () =>
    onNode((node) => {
      node.run(render, UPGRADE);
      // What the watchdog has done just before it renames the old manifest into place.
      node.write(`${commands.STATE}/placed/kube-scheduler`, `${digestOf(OLD)}\n`);
      node.staySilentFor(130);
      expect(node.read(FILE)).toBe(OLD);
    }));

  it("of etcd's that somebody has edited since it gained TLS does not keep the watchdog from restoring the API server", () =>
    onNode((node) => {
      const [etcd, edited] = [`${MANIFESTS}/etcd.yaml`, '- --listen-client-urls=https://127.0.0.1:2379\n'];
      node.run(render, withhold('kube-apiserver'), upgrade('etcd'));
      node.write(etcd, edited);
      node.startProcesses('etcd');
      node.staySilentFor(130);
      expect([node.read(etcd), node.lacksManifest('kube-apiserver')]).toEqual([edited, false]);
    }));
});

describe.runIf(IS_LINUX)('an edit that has been merged into the old manifest', () => {
  function mergeEdit(node: TemporaryNode) {
    node.run(render, UPGRADE);
    node.write(FILE, EDITED);
    node.run(inRollback(commands.storeMerged('kube-scheduler', MERGED)));
  }

  it('goes back with a rollback', () =>
    onNode((node) => {
      mergeEdit(node);
      node.run(withKnown(EDITED, RESTORE));
      expect(node.read(FILE)).toBe(MERGED);
    }));

  it('goes back with the watchdog, if the rollback is cut off', () =>
    onNode((node) => {
      mergeEdit(node);
      killBefore(node, withKnown(EDITED, RESTORE), /^mv .* \/etc\/kubernetes\/manifests\/kube-scheduler\.yaml$/);
      node.staySilentFor(130);
      expect(node.read(FILE)).toBe(MERGED);
    }));

  it('is what the next attempt goes back to, if the component was stopped', () =>
    onNode((node) => {
      mergeEdit(node);
      node.run(withKnown(EDITED, inRollback(STOP)), inRollback(commands.carryBackups()));
      node.run(withParameters(RESTORE, { BACKUP: commands.NEXT_BACKUP }));
      expect(node.read(FILE)).toBe(MERGED);
    }));

  it('does not overwrite a second edit', () =>
    onNode((node) => {
      mergeEdit(node);
      node.write(FILE, `${EDITED} - --v=4\n`);
      expectRefusal(node, withKnown(EDITED, RESTORE));
      expect(node.read(FILE)).toBe(`${EDITED} - --v=4\n`);
    }));

  it('is forgotten once its author has taken it back', () =>
    onNode((node) => {
      mergeEdit(node);
      node.write(FILE, NEW);
      node.run(inRollback(commands.storeMerged('kube-scheduler', '')), RESTORE);
      expect(node.read(FILE)).toBe(OLD);
    }));
});

describe.runIf(IS_LINUX)('a certificate that somebody has replaced since its renewal', () => {
  it.each<[string, (node: TemporaryNode) => unknown]>([
    ['a rollback', (node) => node.run(inRollback(restore('kube-apiserver')))],
    ['the watchdog', (node) => node.staySilentFor(130)],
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
