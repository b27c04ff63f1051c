import { answering, endpointOf, ensureForwarding, firstServingPeer, obstacleOn } from './forwarding.ts';
import type { Machine } from './machine.ts';
import { awaitHealth, type Operations, waitUntil } from './operation.ts';

const TEST_SECONDS = 60;
const PROBE_SECONDS = 3;

const GUARDED = {
  peer: '',
  refusal: 'a firewall on the node guards port 6443, and forwarded connections would bypass it',
};

const answerFor = (peer?: Machine) =>
  peer ? { peer: endpointOf(peer), refusal: '' } : { peer: '', refusal: 'no other API server answers it as ready' };

export const forwardingOperations: Pick<Operations, `${'test' | 'probe' | 'start' | 'stop'}-forwarding`> = {
  async 'test-forwarding'(world, node, { OTHER_ENDPOINTS, ADDRESS }) {
    if (obstacleOn(world, node) === 'guards-port') return GUARDED;
    const peer = firstServingPeer(world, OTHER_ENDPOINTS.split(' '));
    node.forwardingTest = peer && { peer, from: ADDRESS, until: world.clock.now() + TEST_SECONDS * 1000 };
    return answerFor(peer);
  },
  async 'probe-forwarding'(world, prober, { ENDPOINT, PORTS }) {
    const node = world.machines.find((each) => endpointOf(each) === ENDPOINT);
    const ask = () => {
      const test = node?.forwardingTest;
      const isTested = PORTS && test?.from === prober.address && world.clock.now() < test.until;
      return node && answering(world, node, isTested ? test.peer : undefined);
    };
    await waitUntil(world, PROBE_SECONDS, () => ![undefined, node].includes(ask()));
    const server = ask();
    return { answeredBy: server ? endpointOf(server) : '' };
  },
  async 'start-forwarding'(world, node, { RUN, OTHER_ENDPOINTS }) {
    if (obstacleOn(world, node) === 'guards-port') return GUARDED;
    node.forwarding = { ...node.forwarding, peers: OTHER_ENDPOINTS.split(' ') };
    return answerFor(ensureForwarding(world, node, RUN));
  },
  async 'stop-forwarding'(world, node, given) {
    await awaitHealth(world, node, given);
    node.forwarding = undefined;
    return {};
  },
};
