import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';

const [definition] =
  /^is_port_guarded\(\) \{.*?^\}/ms.exec(readFileSync('ssm/scripts/lib/forwarding-rules.sh', 'utf8')) ?? [];

it.each([
  [true, '-P INPUT DROP'],
  [true, '-A INPUT -s 10.0.0.0/8 -j ACCEPT\n-A INPUT -j REJECT --reject-with icmp-host-prohibited'],
  [true, '-A INPUT -s 192.0.2.0/24 -j DROP'],
  [true, '-A ufw-user-input -p tcp -m tcp --dport 6443 -j ACCEPT'],
  [true, '-A INPUT -p tcp -m multiport --dports 22,6000:7000 -j DROP'],
  [true, '\t\ttype filter hook input priority filter; policy drop;'],
  [true, '\t\treject with icmpx admin-prohibited'],
  [true, '\t\tip saddr 10.0.0.0/8 tcp dport { 22, 6443 } accept'],
  [true, '\t\ttcp dport 6440-6450 drop'],
  [
    false,
    '-P INPUT ACCEPT\n-P FORWARD DROP\n-A INPUT -j KUBE-FIREWALL\n-A KUBE-FIREWALL ! -s 127.0.0.0/8 -d 127.0.0.0/8 -j DROP',
  ],
  [false, '-A INPUT -m conntrack --ctstate INVALID -j DROP\n-A INPUT -p udp -j DROP'],
  [false, '-A INPUT -p tcp -m multiport --dports 443,16443,30000:32767 -j DROP'],
  [false, '\t\ttype filter hook input priority filter; policy accept;\n\t\ttcp dport 22 accept'],
])('whether a firewall guards port 6443 is %s with the rules %j', (isGuarded, rules) => {
  const script = `set -u\n${definition}\nis_port_guarded 6443 "$1"`;
  const { status, stderr } = spawnSync('bash', ['-c', script, 'bash', rules], { encoding: 'utf8' });
  expect([status, stderr]).toEqual([isGuarded ? 0 : 1, '']);
});
