import { afterAll, expect, test } from 'vitest';
import { kubectl } from '../commands.ts';
import { down } from '../down.ts';
import { GROUPS, TO } from '../layout.ts';
import { get, shell } from '../probes/cluster.ts';
import { APPLY, runAsFarAs, untilPlannable, withSetting } from '../probes/replank.ts';
import { SYSTEM } from '../probes/staging.ts';
import { up } from '../up.ts';

afterAll(down);

test('kube-proxy is rolled past a worker that has died, and past one with no room for the pod that pulls its image', async () => {
  await up({ controlPlanes: 1, workers: 5 });
  await kubectl(['cordon', 'w4']);
  await kubectl(['delete', SYSTEM, 'pods', '--selector=k8s-app=kube-dns', '--field-selector=spec.nodeName=w4']);
  await kubectl(['uncordon', 'w4']);
  await shell('w4', 'echo KUBELET_EXTRA_ARGS=--max-pods=1 > /etc/default/kubelet; systemctl restart kubelet');
  await withSetting(['pools'], {
    workers: { strategy: 'in-place', autoScalingGroup: GROUPS.worker, maxUnavailable: 3 },
  });
  await untilPlannable();
  const { end } = await runAsFarAs(APPLY, /✓.*Snapshot etcd/);
  await shell('w5', 'systemctl stop kubelet');
  const upgraded = async () =>
    (await get(SYSTEM, 'pods', '--selector=k8s-app=kube-proxy')).items
      .flatMap(({ spec, status }) =>
        spec.containers[0].image.endsWith(TO) && status.containerStatuses?.[0].ready ? spec.nodeName : [],
      )
      .sort();

  await expect
    .poll(() => upgraded().catch(String), { timeout: 480_000, interval: 3000 })
    .toEqual(['cp1', 'w1', 'w2', 'w3', 'w4']);
  await shell('w5', 'systemctl start kubelet');

  expect(await end()).toMatchObject({ state: 'succeeded' });
});
