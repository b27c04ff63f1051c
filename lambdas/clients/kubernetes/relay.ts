import { Agent } from 'node:https';
import { gunzipSync } from 'node:zlib';
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { type RequestContext, ResponseContext } from '@kubernetes/client-node';
import {
  type Layer,
  RelayAnswer,
  type RelayCall,
  relayNameOf,
  TOO_LARGE,
  type Trust,
} from '../../../core/api/relay.ts';
import { messageOf, NotYet } from '../../../core/run/errors.ts';
import { CLIENT } from '../aws/client.ts';

/** What Lambda answers for a function that is Inactive or Pending, or has no network interface yet. */
const ASLEEP = ['ResourceNotReadyException', 'ResourceConflictException', 'ENINotReadyException'];
/** Lambda waits for days before it takes an idle function's network away. */
const STAYS_AWAKE_MS = 3_600_000;

const lambda = new LambdaClient(CLIENT);
const answeredAt = new Map<string, number>();

/** The stages' end of a cluster's relay. */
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

  /** A call that fails is what makes Lambda connect an idle function again. Any other fault is left for a request to meet. */
  async wake() {
    if (Date.now() - (answeredAt.get(this.name) ?? 0) < STAYS_AWAKE_MS) return;
    await this.invoke({ kind: 'wake' }).catch((error: Error) => {
      if (ASLEEP.includes(error.name))
        throw new NotYet(`Lambda has yet to connect ${this.name} to its VPC: ${messageOf(error)}`);
    });
  }

  async probe(layer: Layer, trust: Trust) {
    return (await this.invoke({ kind: 'probe', layer, trust })).error;
  }

  /** Takes the place of client-node's own transport. */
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
    // No object is too large by itself, and a list goes on from wherever a page has ended.
    const limit = Number(url.searchParams.get('limit'));
    if (error === TOO_LARGE && limit > 1) {
      url.searchParams.set('limit', String(Math.ceil(limit / 4)));
      return this.send(request, url);
    }
    if (!response) throw new Error(`${error}, from ${this.name}`);
    const body = gunzipSync(Buffer.from(response.body, 'base64'));
    const read = { text: async () => String(body), binary: async () => body };
    return new ResponseContext(response.status, { 'content-type': response.type }, read);
  }
}
