/** How a Lambda function in a VPC differs: what it can reach, and that it becomes Inactive when idle. */
import { ServiceError } from '../service-error.ts';
import type { VirtualClock } from '../virtual-clock.ts';

const IDLE_MS = 14 * 86_400_000;
const CONNECTING_MS = 60_000;

/** An endpoint at `address` that only functions in a VPC can reach. Its real listener is on this loopback `port`. */
export interface PrivateEndpoint {
  address: string;
  port: number;
}

/**
 * JavaScript for a function's thread, which reads the variables `endpoint` and `inVpc`. The VPC has no NAT, so a
 * function in it can reach only the private endpoint, and not even AWS.
 */
export const JOIN_NETWORK = `
const { prototype } = require('node:net').Socket;
const { connect } = prototype;
prototype.connect = function (...given) {
  const [options, listener] = Array.isArray(given[0]) ? given[0] : given;
  const isPrivate = options.host + ':' + options.port === endpoint.address;
  if (isPrivate && inVpc) return connect.call(this, { ...options, host: '127.0.0.1', port: endpoint.port }, listener);
  if (!isPrivate && !inVpc) return connect.apply(this, given);
  this.connecting = true;
  setImmediate(() => this.destroy(Object.assign(new Error('connect ENETUNREACH'), { code: 'ENETUNREACH' })));
  return this;
};`;

/** Returns a check to run before each invocation. Every function starts as Inactive, as after a long idle period. */
export function activation(clock: VirtualClock) {
  const states = new Map<string, { usedAt: number; activeAt: number }>();
  return (arn: string) => {
    const now = clock.now();
    const state = states.get(arn);
    if (!state || now - state.usedAt > IDLE_MS) {
      states.set(arn, { usedAt: now, activeAt: now + CONNECTING_MS });
      throw new ServiceError('ResourceNotReadyException', 'The function is inactive', 502);
    }
    state.usedAt = now;
    if (now < state.activeAt) throw new ServiceError('ResourceConflictException', 'The function is pending', 409);
  };
}
