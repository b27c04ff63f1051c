/** The lab's image registry (pull only) and its server of binaries. Runs on the hub. */
import { createReadStream, existsSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { SITE_FILES } from '../download-site.ts';
import { faultFile, LOGIN, LOGIN_FILE, missingFile } from '../faults.ts';
import { HUB, MIRROR_PORT } from '../layout.ts';
import { IMAGES, MANIFEST_TYPE } from '../supplies/images.ts';
import { releaseFolder } from '../supplies/kubernetes.ts';
import { repositoryFolder } from '../supplies/packages.ts';

function locate(path: string, client: string): { file: string; headers?: object } | undefined {
  const [, version, binary] = /^\/release\/(v[\d.]+)\/bin\/linux\/\w+\/(\w[\w.]+)$/.exec(path) ?? [];
  if (version) {
    const fault = faultFile(client, `${binary}:${version}`);
    return { file: existsSync(fault) ? fault : `${releaseFolder(version)}/bin/${binary}` };
  }

  const [, minor, format, packaged] =
    /^\/core:\/stable:\/(v[\d.]+)\/(deb|rpm)\/(?:\.\/)*((?:\w+\/)?\w[\w.-]+)$/.exec(decodeURIComponent(path)) ?? [];
  if (minor) return { file: `${repositoryFolder(minor, format)}/${packaged}` };
  // The same images are in a second repository too.
  const [, image, kind, reference] = /^\/v2\/(?:second\/)?([\w/-]+)\/(blobs|manifests)\/([\w.:-]+)$/.exec(path) ?? [];
  if (!reference) return undefined;
  let digest = reference;
  if (!reference.startsWith('sha256:')) {
    const tag = existsSync(faultFile(client, `${image}:${reference}`)) ? 'broken:1' : `${image}:${reference}`;
    if (!existsSync(`${IMAGES}/tags/${tag}`) || existsSync(missingFile(tag))) return undefined;
    digest = readFileSync(`${IMAGES}/tags/${tag}`, 'utf8');
  }
  const type = kind === 'manifests' ? MANIFEST_TYPE : 'application/octet-stream';
  return { file: `${IMAGES}/blobs/${digest}`, headers: { 'Content-Type': type, 'Docker-Content-Digest': digest } };
}

const serve = (request, response) => {
  if (request.url?.startsWith('/v2/') && existsSync(LOGIN_FILE) && request.headers.authorization !== `Basic ${LOGIN}`)
    return void response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="lab"' }).end();
  const found = locate(request.url?.split('?')[0] ?? '', request.socket.remoteAddress ?? '');
  if (!found || !existsSync(found.file)) return void response.writeHead(404).end();
  response.writeHead(200, { ...found.headers, 'Content-Length': statSync(found.file).size });
  if (request.method === 'HEAD') response.end();
  else createReadStream(found.file).pipe(response);
};

if (existsSync(SITE_FILES.cert))
  createTlsServer({ key: readFileSync(SITE_FILES.key), cert: readFileSync(SITE_FILES.cert) }, serve).listen(443, HUB);
createServer(serve).listen(MIRROR_PORT, HUB);
