/**
 * Takes the API's endpoint over from haproxy, and behaves as a Network Load Balancer does: it chooses a target for each new
 * connection in the kernel, never tries a second one, learns of a change slowly, and leaves open connections alone.
 */
import { request } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { NLB } from '../../../local/simulator/balancer.ts';
import { HUB, ROOTFS } from '../layout.ts';

/** An NLB is reported to send new connections to a deregistered target for about this long. */
const SECONDS_UNTIL_UNROUTED = 120;
const CHECK_TIMEOUT_MS = 6000;

interface Target {
  isHealthy: boolean;
  contraryChecks: number;
  /** It gets new connections between these two times, while it is healthy. */
  from: number;
  until: number;
}

const isReady = (host: string) =>
  new Promise<boolean>((resolve) => {
    const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
    request({ host, port: 6443, path: '/readyz', rejectUnauthorized: false, agent: false, signal }, (response) =>
      resolve(response.resume().statusCode === 200),
    )
      .on('error', () => resolve(false))
      .end();
  });

const rulesFor = (addresses: string[]) => `*nat
:API -
-A PREROUTING -d ${HUB} -p tcp --dport 6443 -j API
-A OUTPUT -d ${HUB} -p tcp --dport 6443 -j API
${addresses.map((address, index) => `-A API -m statistic --mode random --probability ${1 / (addresses.length - index)} -j DNAT --to-destination ${address}`).join('\n')}
-A POSTROUTING -m conntrack --ctstate DNAT -j SNAT --to-source ${HUB}
COMMIT
`;

/** `addresses` are the targets that are registered and healthy from the start. */
export async function startNetworkLoadBalancer(addresses: string[]) {
  const targets = new Map<string, Target>(
    addresses.map((address) => [address, { isHealthy: true, contraryChecks: 0, from: 0, until: Infinity }]),
  );
  let routed = '';

  async function checkAndRoute() {
    const checks = [...targets].map(async ([address, target]) => {
      target.contraryChecks = (await isReady(address)) === target.isHealthy ? 0 : target.contraryChecks + 1;
      if (target.contraryChecks < NLB.threshold) return;
      Object.assign(target, { isHealthy: !target.isHealthy, contraryChecks: 0 });
    });
    await Promise.all(checks);
    const registered = [...targets].filter(([, { from, until }]) => from <= Date.now() && Date.now() < until);
    const healthy = registered.filter(([, { isHealthy }]) => isHealthy);
    // With no healthy target, an NLB sends connections to all of them.
    const input = rulesFor((healthy.length > 0 ? healthy : registered).map(([address]) => address));
    if (input !== routed) await execa('chroot', [ROOTFS, 'iptables-restore'], { input });
    routed = input;
  }

  await checkAndRoute();
  void (async () => {
    for (;;) await Promise.all([checkAndRoute(), sleep(NLB.interval * 1000)]);
  })();

  return {
    async route(address: string, isRegistered: boolean) {
      const target = targets.get(address) ?? { isHealthy: false, contraryChecks: 0, from: Infinity, until: 0 };
      targets.set(address, target);
      if (isRegistered === (target.until === Infinity)) return;
      if (isRegistered) Object.assign(target, { from: Date.now() + NLB.registering * 1000, until: Infinity });
      else target.until = Date.now() + SECONDS_UNTIL_UNROUTED * 1000;
    },
    passesHealthCheck: async (address: string) => targets.get(address)?.isHealthy ?? false,
  };
}
