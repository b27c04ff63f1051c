import { describe, expect, it } from 'vitest';
import { operator, type Subject } from './subject.ts';

const PKI = '/etc/kubernetes/pki';

/** The operations that forward an API server's connections, by the names of the nodes. */
export function forwarder(subject: Subject, prefix: string) {
  const run = operator(subject, prefix);
  const endpointOf = (node: string) => `${subject.addressOf(node)}:6443`;
  const nameOf = (endpoint: string) => ['cp1', 'cp2', 'cp3'].find((node) => endpointOf(node) === endpoint);
  const between = (node: string, peers: string[]) => ({
    PKI,
    ENDPOINT: endpointOf(node),
    OTHER_ENDPOINTS: peers.map(endpointOf).join(' '),
  });
  const testPortsOf = (prober: string) => ({ ADDRESS: subject.addressOf(prober), PORTS: '61000-61099' });
  const named = ({ peer, refusal }: { peer: string; refusal: string }) => nameOf(peer) ?? refusal;
  return {
    run,
    /** These two return the peer's name, or else the refusal. */
    start: (node: string, ...peers: string[]) => run(node, 'start-forwarding', between(node, peers)).then(named),
    test: (node: string, prober: string, peer: string) =>
      run(node, 'test-forwarding', { ...between(node, [peer]), ...testPortsOf(prober) }).then(named),
    stop: (node: string) => run(node, 'stop-forwarding', { AFTER: 'kube-apiserver' }),
    /** The node whose API server answers `prober` at this node's address. */
    async answering(node: string, prober: string, isTest = false) {
      const probe = { PKI, ENDPOINT: endpointOf(node), ...(isTest && testPortsOf(prober)) };
      return nameOf((await run(prober, 'probe-forwarding', probe)).answeredBy);
    },
  };
}

export function describeForwarding(subjectOf: () => Subject) {
  describe('forwarding', () => {
    it("is tested on the prober's own connections alone", async () => {
      const { test, answering } = forwarder(subjectOf(), 'tested');
      expect(await test('cp1', 'cp2', 'cp3')).toBe('cp3');
      // As in a plan, the peer is being tested too, by the node that forwards to it.
      expect(await test('cp3', 'cp1', 'cp2')).toBe('cp2');
      const seen = [answering('cp1', 'cp2', true), answering('cp1', 'cp2'), answering('cp1', 'cp3', true)];
      expect(await Promise.all(seen)).toEqual(['cp3', 'cp1', 'cp1']);
    });

    it('sends new connections to a peer that does not forward itself, until it is stopped', async () => {
      const subject = subjectOf();
      const { start, stop, answering } = forwarder(subject, 'started');
      expect(await start('cp1', 'cp2', 'cp3')).toBe('cp2');
      expect(await answering('cp1', 'cp3')).toBe('cp2');

      expect(await start('cp2', 'cp1', 'cp3')).toBe('cp3');
      for (let second = 0; second < 5; second++) await subject.tick();
      await stop('cp2');
      expect(await answering('cp1', 'cp2')).toBe('cp3');

      await stop('cp1');
      expect(await Promise.all([answering('cp1', 'cp3'), answering('cp2', 'cp3')])).toEqual(['cp1', 'cp2']);
    });
  });
}
