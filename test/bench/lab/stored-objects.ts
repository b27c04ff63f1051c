/** Fills the lab's etcd with objects that no controller has work to do for. */
import { chunk } from 'es-toolkit';
import { shell } from '../../lab/probes/cluster.ts';
import { podOf } from '../../lab/probes/objects.ts';

const KILOBYTE = 'x'.repeat(1000);
const { spec } = podOf('idle', { schedulerName: 'none', restartPolicy: 'Never' });

/** Of 20 objects, 12 are ConfigMaps, 5 Secrets, 2 pods and 1 a CronJob. No controller has work to do for any. */
function objectNumber(number: number) {
  const metadata = {
    name: `object-${number}`,
    namespace: 'default',
    uid: crypto.randomUUID(),
    annotations: { text: KILOBYTE },
  };
  const jobTemplate = { spec: { template: { spec } } };
  const [kind, rest] = [
    ...Array(12).fill(['ConfigMap']),
    ...Array(5).fill(['Secret']),
    ...Array(2).fill(['Pod', { spec, status: { phase: 'Pending' } }]),
    ['CronJob', { apiVersion: 'batch/v1', spec: { schedule: '0 0 1 1 *', suspend: true, jobTemplate } }],
  ][number % 20];
  const value = JSON.stringify({ apiVersion: 'v1', kind, metadata, ...rest });
  return { requestPut: { key: btoa(`/registry/${kind.toLowerCase()}s/default/${metadata.name}`), value: btoa(value) } };
}

/** Writes straight to etcd, which is many times quicker than through the API. */
export async function storeObjects(numbers: number[]) {
  const script = `cd /etc/kubernetes/pki/etcd && split --lines=1 --filter='curl -sSf -o /dev/null --cacert ca.crt \
    --cert healthcheck-client.crt --key healthcheck-client.key --data-binary @- https://127.0.0.1:2379/v3/kv/txn'`;
  for (const part of chunk(numbers, 10_000))
    await shell(
      'cp1',
      script,
      chunk(part, 125)
        .map((batch) => JSON.stringify({ success: batch.map(objectNumber) }))
        .join('\n'),
    );
}
