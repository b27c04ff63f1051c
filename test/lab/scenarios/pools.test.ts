import { createHash } from 'node:crypto';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { kubectl } from '../commands.ts';
import { down } from '../down.ts';
import { clearFaults, serveBroken } from '../faults.ts';
import { amiOf, FROM, GROUPS, REGISTRY, TO } from '../layout.ts';
import { watchWorkload } from '../probes/clients.ts';
import { connectCloud } from '../probes/cloud.ts';
import { get, nodeStates, shell } from '../probes/cluster.ts';
import { budget, deployment, service, untilAvailable } from '../probes/objects.ts';
import { APPLY, order, requested, runAsFarAs, withSetting } from '../probes/replank.ts';
import { installWithApt } from '../shapes/packaged.ts';
import { up } from '../up.ts';
import { setUserData } from '../user-data.ts';

const PACKAGES = 'echo $(dpkg-query -W kubeadm kubelet kubectl | cut -f 2; apt-mark showhold)';
const IN_PLACE = { workers: { strategy: 'in-place', autoScalingGroup: GROUPS.worker } };

/** Asks the Service ten times a second from a node, with no retry, until it is stopped. Returns the count of each status. */
async function startClient() {
  const { clusterIP } = (await get('service/shop')).spec;
  const asking = shell(
    'cp1',
    `touch /run/ask; while [ -e /run/ask ]; do curl -so /dev/null -m 5 -w '%{http_code}\\n' http://${clusterIP}; sleep 0.1; done | sort | uniq -c`,
  );
  return async () => (await Promise.all([asking, shell('cp1', 'rm /run/ask')]))[0].trim();
}

beforeAll(async () => {
  await up({ controlPlanes: 1, workers: 2 });
  await installWithApt('w1');
  // As a server should, it serves on for a moment after it has been told to go.
  const container = {
    name: 'web',
    image: `${REGISTRY}/web:1`,
    readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 },
    lifecycle: { preStop: { sleep: { seconds: 4 } } },
  };
  const pod = { containers: [container], terminationGracePeriodSeconds: 10 };
  const shop = service('shop');
  const objects = [
    deployment('shop', 3, pod),
    budget('shop', 'shop', { minAvailable: 2 }),
    { ...shop, spec: { ...shop.spec, ports: [{ port: 80, targetPort: 8080 }] } },
    deployment('web', 1, pod),
    budget('web', 'web', { minAvailable: 1 }),
  ];
  await kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }));
  await untilAvailable();
});
afterEach(clearFaults);
afterAll(down);

test("the user's alarm stops the run at the first node that sets it off", async () => {
  const { setAlarm } = await connectCloud();
  await setAlarm('network', 'OK');
  await withSetting(['pools'], IN_PLACE);
  await withSetting(['surgeSingleReplicas'], true);
  await withSetting(['gates'], { alarms: ['network'], workloads: ['default/deployment/shop'] });
  const { end } = await runAsFarAs(APPLY, /✓.*Change kubelet/);
  await setAlarm('network', 'ALARM');
  expect(await end()).toMatchObject({
    state: 'parked',
    message: expect.stringContaining('the alarm "network" has gone off'),
  });
  expect(await nodeStates()).toEqual({ cp1: TO, w1: FROM, w2: FROM });
});

test('workers upgrade in place from packages and from binaries, and one whose kubelet is broken is put back', async () => {
  await withSetting(['pools'], { packaged: { strategy: 'in-place', nodeLabels: { 'kubernetes.io/hostname': 'w1' } } });
  await withSetting(['surgeSingleReplicas'], true);
  const broken = '#!/bin/sh\necho this kubelet exits at start >&2; exit 1\n';
  serveBroken('w2', `kubelet:${TO}`, broken);
  serveBroken('w2', `kubelet.sha256:${TO}`, createHash('sha256').update(broken).digest('hex'));
  const [stopClient, stopWatching] = [await startClient(), await watchWorkload()];

  expect(await order('resume')).toMatchObject({
    state: 'parked',
    message: expect.stringMatching(/w2: .*this kubelet exits at start/s),
  });
  expect(await nodeStates()).toEqual({ cp1: TO, w1: TO, w2: FROM });
  expect(await shell('w1', PACKAGES)).toBe('1.34.3-1.1 1.34.3-1.1 1.34.3-1.1 kubeadm kubelet');
  expect(await kubectl(['get', 'nodes', '--output=yaml'])).not.toContain('replank/');

  clearFaults();
  await kubectl(['cordon', 'w2']);
  expect(await order('resume')).toMatchObject({ state: 'succeeded' });
  expect(await nodeStates()).toEqual({ cp1: TO, w1: TO, w2: `${TO} cordoned` });
  await kubectl(['uncordon', 'w2']);

  expect(await stopClient()).toMatch(/^\d{3,} 200$/);
  const ready = await stopWatching();
  expect([Math.min(...ready), Math.max(...ready)]).toEqual([1, 2]);
  expect((await get('deployment/web')).spec.replicas).toBe(1);
});

test('a request names the AMI, replank joins the new nodes, and no client of a Service sees a failure', async () => {
  const { group } = await connectCloud();
  setUserData('worker', '');
  await withSetting(['pools', 'workers', 'join'], 'replank');
  await withSetting(['pools', 'workers', 'maxSurge'], '100%');
  await withSetting(['surgeSingleReplicas'], true);
  const [stopClient, stopWatching] = [await startClient(), await watchWorkload()];

  expect(await requested('apply', { to: TO, pools: { workers: { ami: amiOf(TO) } } })).toMatchObject({
    state: 'succeeded',
  });
  expect(await stopClient()).toMatch(/^\d{3,} 200$/);
  expect(Math.min(...(await stopWatching()))).toBe(1);
  expect(await nodeStates()).toEqual({ cp1: TO, w3: TO, w4: TO });
  expect(await group(GROUPS.worker)).toMatchObject({ size: [2, 2, 2], ami: amiOf(TO), suspended: [] });
  expect((await get('deployment/web')).spec.replicas).toBe(1);
  expect(await kubectl(['get', 'nodes', '--output=yaml'])).not.toMatch(/replank|scale-down-disabled/);
});
