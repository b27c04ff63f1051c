import { execFileSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { inRollback, PKI, render, restore, upgrade } from './commands.ts';
import { IS_LINUX, onNode } from './temporary-node.ts';

const FILES = [`${PKI}/apiserver.crt`, `${PKI}/apiserver.key`, '/etc/kubernetes/admin.conf'];

function certificateFor(days: number, name = 'test') {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', '/dev/null'];
  return execFileSync('openssl', ['req', '-x509', ...key, '-subj', `/CN=${name}`, '-days', String(days)], {
    encoding: 'utf8',
    stdio: 'pipe',
  });
}

describe.runIf(IS_LINUX)('a rollback', () => {
  it.each([
    [30, 'puts back'],
    [1, 'keeps the renewal of'],
  ])('with %i days left of the backup %s a certificate, its key and a kubeconfig', (days) =>
    onNode((node) => {
      const pem = certificateFor(days);
      for (const name of ['ca', 'apiserver']) node.write(`${PKI}/${name}.crt`, pem);
      node.write('/etc/kubernetes/admin.conf', `client-certificate-data: ${btoa(pem)}\n`);
      const read = () => FILES.map((path) => node.read(path));
      const old = read();
      node.run(render, upgrade('kube-apiserver'));
      const renewed = read();
      expect(renewed.filter((text) => old.includes(text))).toEqual([]);
      node.run(inRollback(restore('kube-apiserver')));
      expect(read()).toEqual(days === 1 ? renewed : old);
    }),
  );
});

it.runIf(IS_LINUX)("an upgrade does not renew a certificate from a company's own authority", () =>
  onNode((node) => {
    const [own, foreign] = [certificateFor(30), certificateFor(30, 'company')];
    node.write(`${PKI}/ca.crt`, own);
    node.write(`${PKI}/apiserver.crt`, foreign);
    node.run(render, upgrade('kube-apiserver'));
    expect(FILES.map((path) => node.read(path))).toEqual([foreign, 'original\n', 'renewed\n']);
  }),
);
