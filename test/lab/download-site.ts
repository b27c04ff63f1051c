/** For a user who names no source of binaries: the lab's mirror answers to dl.k8s.io too, over TLS. */
import { readFile } from 'node:fs/promises';
import { execa } from 'execa';
import { HUB, STATE } from './layout.ts';
import { type Machine, onNode } from './node/machine.ts';

const HOST = 'dl.k8s.io';
export const SITE_FILES = { key: `${STATE}/download-site.key`, cert: `${STATE}/download-site.crt` };

export const makeSiteCertificate = () =>
  execa('openssl', [
    ...['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-days', '30'],
    ...['-subj', `/CN=${HOST}`, '-addext', `subjectAltName=DNS:${HOST}`],
    ...['-keyout', SITE_FILES.key, '-out', SITE_FILES.cert],
  ]);

export async function trustSite(node: Machine) {
  const script = `echo ${HUB} ${HOST} >>/etc/hosts; mkdir -p /etc/ssl/certs; cat >>/etc/ssl/certs/ca-certificates.crt`;
  await onNode(node, ['sh', '-ec', script], { input: await readFile(SITE_FILES.cert) });
}
