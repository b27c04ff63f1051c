import { describe, expect, it } from 'vitest';
import { inRollback, MANIFESTS, restoreKubelet, upgradeKubelet } from './commands.ts';
import { killBefore } from './kill-points.ts';
import { IS_LINUX, onNode, type TemporaryNode } from './temporary-node.ts';

type Sources = Record<string, string>;
const FOLDER = '/etc/apt/sources.list.d';
const RESTORE = inRollback(restoreKubelet);

const url = (minor: number) => `https://packages.test/core:/stable:/v1.${minor}/deb/`;
const line = (minor: number, key = 'kubernetes') => `deb [signed-by=/keys/${key}.gpg] ${url(minor)} /\n`;
const list = (minor: number) => `# Once ${url(33)}\ndeb https://docker.test/ubuntu noble stable\n${line(minor)}`;
const stanzas = (minor: number) =>
  `Types: deb\nURIs: https://docker.test/ubuntu\nSuites: noble\n\nTypes: deb\nURIs: ${url(minor)}\nSuites: /\nSigned-By: /keys/kubernetes.gpg\n`;

const sourcesOf = (node: TemporaryNode) =>
  Object.fromEntries(node.paths(FOLDER).map((path) => [path.slice(FOLDER.length + 1), node.read(path)]));

/** A worker whose kubelet v1.33.5 came from apt. */
const withSources = (sources: Sources, test: (node: TemporaryNode) => void) =>
  onNode((node) => {
    node.delete(MANIFESTS);
    node.install('apt', 'apt-get', 'apt-cache', 'apt-mark', 'dpkg', 'dpkg-query');
    node.install('kubeadm', 'kubeadm');
    node.write('/usr/bin/kubelet', 'echo Kubernetes v1.33.5\n');
    for (const [name, text] of Object.entries(sources)) node.write(`${FOLDER}/${name}`, text);
    test(node);
  });

describe.runIf(IS_LINUX).each([
  ['kubernetes.list', list],
  ['kubernetes.sources', stanzas],
])("apt's %s", (name, listing) => {
  const before = { [name]: listing(33) };

  it('moves to the new minor and back, with its other lines as they were', () =>
    withSources(before, (node) => {
      node.run(upgradeKubelet);
      expect(sourcesOf(node)).toEqual({ [name]: listing(34) });
      expect(node.read('/outside/installed')).toContain('kubelet=1.34.1-1.1');
      node.run(RESTORE);
      expect(sourcesOf(node)).toEqual(before);
      expect(node.read('/outside/installed')).toContain('kubelet=1.33.5-1.1');
    }));

  it('is put back at once when apt fails, and keeps an edit that is made before the next try', () =>
    withSources(before, (node) => {
      node.write('/outside/broken/kubeadm', '');
      expect(node.send(upgradeKubelet)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('to fetch') });
      expect(sourcesOf(node)).toEqual(before);
      node.delete('/outside/broken');
      node.write(`${FOLDER}/${name}`, `${listing(33)}# Mine\n`);
      node.run(upgradeKubelet, RESTORE);
      expect(sourcesOf(node)).toEqual({ [name]: `${listing(33)}# Mine\n` });
    }));

  it('keeps through a rollback an edit that was made since the upgrade', () =>
    withSources(before, (node) => {
      node.run(upgradeKubelet);
      node.write(`${FOLDER}/${name}`, `${listing(34)}# Mine\n`);
      node.run(RESTORE);
      expect(sourcesOf(node)).toEqual({ [name]: `${listing(34)}# Mine\n` });
    }));
});

describe.runIf(IS_LINUX)("among several of apt's sources", () => {
  it.each<[string, Sources, Sources]>([
    [
      'only the newest minor moves, so no repository gets two keys',
      { 'a.list': line(32, 'a') + line(33, 'b'), 'b.list': line(31, 'c') },
      { 'a.list': line(32, 'a') + line(34, 'b') },
    ],
    ['none changes if one lists the new minor already', { 'a.list': line(33, 'a'), 'b.sources': stanzas(34) }, {}],
    [
      'a file that apt ignores neither counts nor changes',
      { 'a.list': line(33), 'a.list.save': line(33), 'a.list.bak': line(34) },
      { 'a.list': line(34) },
    ],
  ])('%s', (_, before, changed) =>
    withSources(before, (node) => {
      node.run(upgradeKubelet);
      expect(sourcesOf(node)).toEqual({ ...before, ...changed });
    }),
  );

  it('an upgrade that is cut off between two files moves the second, and a rollback puts both back', () => {
    const listing = (minor: number) => ({ 'a.list': list(minor), 'b.list': line(minor), 'c.list': line(32, 'c') });
    withSources(listing(33), (node) => {
      killBefore(
        node,
        upgradeKubelet,
        /^mv \S+ \/etc\/apt\/sources\.list\.d\/b\.list$|^mv -fT \S+ \/etc\/apt\/\S+\/b\.list$/,
      );
      node.run(upgradeKubelet);
      expect(sourcesOf(node)).toEqual(listing(34));
      node.run(RESTORE);
      expect(sourcesOf(node)).toEqual(listing(33));
    });
  });

  it('one that somebody adds for the new minor after apt has failed is used as it is', () =>
    withSources({ 'a.list': line(33) }, (node) => {
      node.write('/outside/broken/kubeadm', '');
      node.send(upgradeKubelet);
      node.delete('/outside/broken');
      node.write(`${FOLDER}/b.list`, line(34, 'new'));
      node.run(upgradeKubelet);
      expect(sourcesOf(node)).toEqual({ 'a.list': line(33), 'b.list': line(34, 'new') });
    }));
});

it.runIf(IS_LINUX)("a rollback keeps an edit to the kubelet's configuration that was made after apt had failed", () =>
  withSources({ 'a.list': line(33) }, (node) => {
    node.write('/outside/broken/kubelet', '');
    expect(node.send(upgradeKubelet).stderr).toContain('Failed to fetch kubelet');
    node.write('/var/lib/kubelet/config.yaml', 'edited\n');
    node.run(RESTORE);
    const files = ['config.yaml', 'kubeadm-flags.env'].map((name) => node.read(`/var/lib/kubelet/${name}`));
    expect(files).toEqual(['edited\n', 'old\n']);
  }),
);

describe.runIf(IS_LINUX).each(['dpkg', 'apt-get'])('a lock that %s finds held', (program) => {
  it('is waited for', () =>
    withSources({ 'a.list': line(33) }, (node) => {
      node.write(`/outside/locked/${program}`, '3');
      node.run(upgradeKubelet);
      expect(node.read(`/outside/locked/${program}`)).toBe('0\n');
      expect(node.read('/outside/installed')).toContain('kubelet=1.34.1-1.1');
    }));
});
