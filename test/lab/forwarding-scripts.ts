/** What forwarding does on a real node, beyond the contract with the simulator. It runs on that contract's cluster. */
import { describe, expect, it, onTestFinished } from 'vitest';
import { forwarder } from '../contract/forwarding.ts';
import type { Subject } from '../contract/subject.ts';
import { machine, reboot } from './node/machine.ts';
import { shell } from './probes/cluster.ts';

const PATIENTLY = { timeout: 120_000, interval: 1000 };

const SILENCE = "touch --no-create -d '121 seconds ago' /run/replank/forwarding-for-*";

/** Every rule, unit and script of forwarding that the node has. */
const tracesOn = (node: string) =>
  shell(
    node,
    '(iptables -t nat -S; systemctl list-units --all; ls /run/replank) 2>&1 | grep replank-forwarding || true',
  );

async function withRule(node: string, rule: string) {
  await shell(node, `iptables -I ${rule}`);
  onTestFinished(async () => void (await shell(node, `iptables -D ${rule}`)));
}

export function describeRealForwarding(subjectOf: () => Subject) {
  describe('forwarding on a real node', () => {
    it('fails its test where a firewall drops the packets, and the test leaves nothing after the run', async () => {
      const { run, test, answering } = forwarder(subjectOf(), 'dropped');
      await withRule('cp1', `FORWARD -d ${machine('cp3').address} -j DROP`);
      expect(await test('cp1', 'cp2', 'cp3')).toBe('cp3');
      expect(await answering('cp1', 'cp2', true)).toBeUndefined();
      expect(await tracesOn('cp1')).toContain('DNAT');
      await run('cp1', 'clean', { KEEP_DAYS: '' });
      expect(await tracesOn('cp1')).toBe('');
    });

    it('is refused where a firewall guards the port, or no peer can be reached', async () => {
      const { start, stop } = forwarder(subjectOf(), 'refused');
      await withRule('cp1', 'INPUT -s 192.0.2.0/24 -p tcp -m multiport --dports 22,6443 -j DROP');
      expect(await start('cp1', 'cp3')).toContain('a firewall on the node guards port 6443');
      await withRule(
        'cp2',
        `OUTPUT -d ${machine('cp3').address} -p tcp -j REJECT -m tcp --sport 32768:60999 -m conntrack --ctorigdstport 6443`,
      );
      expect(await start('cp2', 'cp3')).toContain('no other API server answers');
      await stop('cp2');
      expect([await tracesOn('cp1'), await tracesOn('cp2')]).toEqual(['', '']);
    });

    it('ends by itself once the run is silent, comes back before the API server is stopped, and survives the loss of its rule', async () => {
      const { run, start, stop, answering } = forwarder(subjectOf(), 'silent');
      await start('cp1', 'cp2', 'cp3');
      await shell('cp1', SILENCE);
      await expect.poll(() => tracesOn('cp1'), PATIENTLY).toBe('');

      await run('cp1', 'withhold', { PKI: '/etc/kubernetes/pki', COMPONENTS: 'kube-apiserver', FORWARDING: 'true' });
      await shell('cp1', 'iptables -t nat -D PREROUTING 1');
      await shell('cp1', `${SILENCE}; sleep 5`);
      expect(await answering('cp1', 'cp3')).toBe('cp2');
      await run('cp1', 'swap', { PKI: '/etc/kubernetes/pki', UPGRADE: '', RESTORE: 'kube-apiserver' });
      await shell('cp1', SILENCE);
      await expect.poll(() => tracesOn('cp1'), PATIENTLY).toBe('');
      await run('cp1', 'restart-kubelet', {});
      await stop('cp1');
    });

    it('does not outlast a reboot', async () => {
      const { start, stop, answering } = forwarder(subjectOf(), 'rebooted');
      await start('cp1', 'cp2', 'cp3');
      await reboot(machine('cp1'));
      await expect.poll(() => answering('cp1', 'cp3'), PATIENTLY).toBe('cp1');
      expect(await tracesOn('cp1')).toBe('');
      await stop('cp1');
    });
  });
}
