import type { IncomingMessage } from 'node:http';

const READS = /^(Describe|Get|Query|List)/;

function writeIn(body: string) {
  const { sk, lease, position, component, turns } = JSON.parse(body).Item;
  const [kind] = sk.S.split('#');
  if (kind === 'swap') return `swap ${component.S}`;
  if (kind === 'window') return `window ${turns.L.map(({ M }: { M: { state: { S: string } } }) => M.state.S)}`;
  if (sk.S !== 'run') return kind === 'run' ? 'open run' : kind;
  if (position.M.waitingFor) return 'run waiting';
  return lease?.M.busyUntil ? 'run begun' : 'run';
}

/** Names what a request would change, or returns nothing if it only reads. */
export function effectOf({ method, url = '', headers }: IncomingMessage, body: string) {
  if (url.startsWith('/api')) return method === 'GET' ? undefined : `${method} ${url.replace(/web-\d+/, 'web')}`;
  const target = headers['x-amz-target'];
  const action = target ? String(target).replace(/.*\./, '') : (new URLSearchParams(body).get('Action') ?? '');
  if (READS.test(action)) return undefined;
  if (action === 'PutItem') return `PutItem ${writeIn(body)}`;
  if (action !== 'SendCommand') return action;
  const { Comment, Parameters } = JSON.parse(body);
  return 'OPERATION' in Parameters ? `SendCommand ${Comment.split(' ')[1]}` : undefined;
}

/** The step that a request moves its run to, if it does. */
export function stepIn(body: string) {
  const position = body.includes('"position"') && JSON.parse(body).Item?.position.M;
  if (!position) return undefined;
  const { kind, node } = position.step.M;
  return `${position.leg.N}.${position.index.N} ${position.direction.S} ${kind.S} ${node?.M.name.S ?? ''}`.trim();
}
