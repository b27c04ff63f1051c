import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { appendFileSync, utimesSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { inRollback, PKI, render, restore, upgrade } from './commands.ts';
import { IS_LINUX, onNode } from './temporary-node.ts';

const FILES = [`${PKI}/apiserver.crt`, `${PKI}/apiserver.key`, '/etc/kubernetes/admin.conf'];

function certificateFor(days: number, name = 'test', host = 'test') {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', '/dev/null'];
  return execFileSync(
    'openssl',
    ['req', '-x509', ...key, '-subj', `/CN=${name}`, '-addext', `subjectAltName=DNS:${host}`, '-days', String(days)],
    {
      encoding: 'utf8',
      stdio: 'pipe',
    },
  );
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

  it.each([
    ['keeps', 30, 'test'],
    ['undoes', 200, 'test'],
    ['undoes', 30, 'another-name'],
  ])('the next day %s a renewal, with %i days left of the backup and %s in the new certificate', (verb, days, name) =>
    onNode((node) => {
      const [old, fresh] = [certificateFor(days), certificateFor(365, 'test', name)];
      for (const each of ['ca', 'apiserver']) node.write(`${PKI}/${each}.crt`, old);
      node.run(render, upgrade('kube-apiserver'));
      // The stand-in for kubeadm writes no real certificate, so one is put in its place and on record.
      node.write(`${PKI}/apiserver.crt`, fresh);
      const record = execFileSync('find', [node.root, '-name', 'renewed'], { encoding: 'utf8' }).trim();
      appendFileSync(record, `${createHash('sha256').update(fresh).digest('hex')}\n`);
      utimesSync(record, new Date(0), new Date(0));
      node.run(inRollback(restore('kube-apiserver')));
      expect(node.read(`${PKI}/apiserver.crt`)).toBe(verb === 'keeps' ? fresh : old);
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
