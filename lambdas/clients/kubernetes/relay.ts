import { Agent } from 'node:https';
import { gunzipSync } from 'node:zlib';
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { type RequestContext, ResponseContext } from '@kubernetes/client-node';
import {
  type NetworkLayer,
  RESPONSE_TOO_LARGE,
  RelayAnswer,
  type RelayCall,
  relayNameOf,
  type TlsTrust,
} from '../../../core/api/relay.ts';
import { messageOf, NotYet } from '../../../core/run/errors.ts';
import { CLIENT_CONFIG } from '../aws/client.ts';

/** The errors that Lambda returns for a function that is Inactive or Pending, or has no network interface yet. */
const INACTIVE_ERRORS = ['ResourceNotReadyException', 'ResourceConflictException', 'ENINotReadyException'];
/** Lambda removes a function's network interfaces only after days of idleness, so an hour is safe. */
const STAYS_ACTIVE_MS = 3_600_000;

const lambda = new LambdaClient(CLIENT_CONFIG);
const answeredAt = new Map<string, number>();

/** The client of a cluster's relay: the Lambda function in the cluster's VPC that forwards requests to its API. */
export class Relay {
  readonly name: string;

  constructor(
    cluster: string,
    readonly endpoint: string,
  ) {
    this.name = relayNameOf(cluster);
  }

  private async invoke(call: RelayCall, abortSignal?: AbortSignal) {
    const command = new InvokeCommand({ FunctionName: this.name, Payload: JSON.stringify(call) });
    const { FunctionError, Payload } = await lambda.send(command, { abortSignal });
    if (FunctionError) throw new Error(`${this.name} crashed, or ran out of time`);
    answeredAt.set(this.name, Date.now());
    return RelayAnswer.parse(JSON.parse(Payload?.transformToString() ?? ''));
  }

  /** A failed invocation makes Lambda reconnect an idle function. Other errors are left to the next real request. */
  async wake() {
    if (Date.now() - (answeredAt.get(this.name) ?? 0) < STAYS_ACTIVE_MS) return;
    await this.invoke({ kind: 'wake' }).catch((error: Error) => {
      if (INACTIVE_ERRORS.includes(error.name))
        throw new NotYet(`Lambda has yet to connect ${this.name} to its VPC: ${messageOf(error)}`);
    });
  }

  async probe(layer: NetworkLayer, trust: TlsTrust) {
    return (await this.invoke({ kind: 'probe', layer, trust })).error;
  }

  async certificateExpiry(trust: TlsTrust) {
    return (await this.invoke({ kind: 'certificate', trust })).expiresAt;
  }

  /** Replaces client-node's HTTP transport. */
  async send(request: RequestContext, url = new URL(request.getUrl())): Promise<ResponseContext> {
    const agent = request.getAgent();
    const { ca, cert, key, servername: name } = agent instanceof Agent ? agent.options : {};
    const { error, response } = await this.invoke(
      {
        kind: 'request',
        trust: { ca: ca?.toString(), name },
        method: request.getHttpMethod(),
        path: url.pathname + url.search,
        headers: request.getHeaders(),
        body: request.getBody()?.toString(),
        cert: cert?.toString(),
        key: key?.toString(),
      },
      request.getSignal(),
    );
    // Retry with a smaller page. No single object exceeds the limit, and a list continues from wherever a page ends.
    const limit = Number(url.searchParams.get('limit'));
    if (error === RESPONSE_TOO_LARGE && limit > 1) {
      url.searchParams.set('limit', String(Math.ceil(limit / 4)));
      return this.send(request, url);
    }
    if (!response) throw new Error(`${error}, from ${this.name}`);
    const body = gunzipSync(Buffer.from(response.body, 'base64'));
    const read = { text: async () => String(body), binary: async () => body };
    return new ResponseContext(response.status, { 'content-type': response.type }, read);
  }
}
