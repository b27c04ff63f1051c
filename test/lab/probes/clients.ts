import { setTimeout as sleep } from 'node:timers/promises';
import { connectApi, get } from './cluster.ts';

function repeat(pauseMs: number, action: () => Promise<unknown>) {
  let stopped = false;
  const loop = (async () => {
    // While an API server restarts, a request may fail. What counts is what was acknowledged.
    while (!stopped) await Promise.all([action().catch(() => {}), sleep(pauseMs)]);
  })();
  return () => {
    stopped = true;
    return loop;
  };
}

/** Writes ConfigMaps through the load balancer until it is stopped, and then reads back what was acknowledged. */
export async function startWriter(pauseMs = 500, bytes = 10) {
  const api = await connectApi();
  const batch = crypto.randomUUID();
  const acknowledged: string[] = [];
  let count = 0;
  const stop = repeat(pauseMs, async () => {
    const name = `w-${batch}-${count++}`;
    const body = { metadata: { name, labels: { batch } }, data: { text: 'x'.repeat(bytes) } };
    await api.call('write', ({ core }) => core.createNamespacedConfigMap({ namespace: 'default', body }));
    acknowledged.push(name);
  });
  return async () => {
    await stop();
    const { items } = await get('configmaps', `--selector=batch=${batch}`);
    const stored = new Set(items.map(({ metadata }: { metadata: { name: string } }) => metadata.name));
    return { acknowledged, lost: acknowledged.filter((name) => !stored.has(name)) };
  };
}

/** Counts the workload's available pods until it is stopped, and returns every count. */
export async function watchWorkload() {
  const api = await connectApi();
  const counts: number[] = [];
  const stop = repeat(300, async () => {
    const { items } = await api.call('count', ({ core }) =>
      core.listNamespacedPod({ namespace: 'default', labelSelector: 'app=web' }),
    );
    const available = items.filter(
      ({ metadata, status }) =>
        !metadata?.deletionTimestamp &&
        status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True'),
    );
    counts.push(available.length);
  });
  return () => stop().then(() => counts);
}
