import { Sha256 } from '@aws-crypto/sha256-js';
import { SignatureV4, type SignatureV4Init } from '@smithy/signature-v4';
import * as z from 'zod';
import { Approval, type ApprovalRequest } from '../core/api/approval.ts';
import { messageOf } from '../core/run/errors.ts';
import { Declined } from './exit-codes.ts';

const DEADLINE_MS = 30_000;

type Caller = Pick<SignatureV4Init, 'region' | 'credentials'> & { endpoint?: string };

/** Sends a signed request to one of the approval function's URLs. AWS_ENDPOINT_URL redirects it, as it does SDK calls. */
async function post(config: Caller, approvalUrl: string, request: ApprovalRequest) {
  const { region, credentials, endpoint = process.env.AWS_ENDPOINT_URL } = config;
  const url = endpoint ? new URL(new URL(approvalUrl).pathname, endpoint) : new URL(approvalUrl);
  const body = JSON.stringify(request);
  const signer = new SignatureV4({ service: 'lambda', region, credentials, sha256: Sha256 });
  const { headers } = await signer.sign({
    method: 'POST',
    protocol: url.protocol,
    hostname: url.hostname,
    path: url.pathname,
    body,
    headers: { host: url.host, 'content-type': 'application/json' },
  });
  return fetch(url, {
    method: 'POST',
    headers,
    body,
    redirect: 'error',
    signal: AbortSignal.timeout(DEADLINE_MS),
  }).catch((error: Error) => {
    throw new Error(`${url.host} did not answer: ${messageOf(error.cause ?? error)}. It is safe to approve again.`);
  });
}

/** A grant for every cluster covers the deployment's URL, and a grant for named clusters the cluster's own. */
export async function callApprovalUrls(config: Caller, urls: string[], request: ApprovalRequest) {
  if (urls.length === 0) throw new Declined(`"${request.cluster}" needs no approval.`);
  for (const url of urls) {
    const response = await post(config, url, request);
    if (response.ok) return Approval.parse(await response.json());
    if (response.status === 400)
      throw new Declined(z.object({ message: z.string() }).parse(await response.json()).message);
    if (response.status !== 403)
      throw new Error(`The approval function answered ${response.status}. Look in its log, and try again.`);
  }
  throw new Error(`Your credentials may not approve. They need the construct's grantApprove for "${request.cluster}".`);
}
