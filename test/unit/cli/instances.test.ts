/** Which instances `init` and `connect` take for a cluster's, and what they refuse to tag. */
import { createServer } from 'node:http';
import { afterAll, expect, it } from 'vitest';
import { addTags, missingTags } from '../../../cli/connect/tags.ts';
import { endpointOf, needsRelay } from '../../../cli/init/endpoint.ts';
import { bindToInstances, inClustersVpc } from '../../../cli/init/instances.ts';
import { Cloud } from '../../../local/cloud/cloud.ts';
import { serveCloud } from '../../../local/cloud/serve.ts';
import { onLoopback } from '../loopback.ts';

const cloud = new Cloud({ images: [] });
const server = await onLoopback(createServer(serveCloud(cloud)));
afterAll(server.close);
const config = { endpoint: server.url, region: 'eu-west-1' };
const group = (name: string, tags: object, ...numbers: number[]) =>
  cloud.createGroup({
    name,
    tags,
    imageId: 'ami-1',
    targetGroups: [],
    instances: numbers.map((number) => ({
      id: `i-${number}`,
      address: `10.0.0.${number}`,
      launchedAt: new Date().toISOString(),
    })),
  });
group('ours', {}, 1, 2);
group('strangers', {}, 3);
group('theirs', { 'replank:cluster': 'bank' }, 4);
const tagsFor = async (...nodes: object[]) => missingTags(config, 'shop', (await bindToInstances(config, nodes)).bound);

it("tags the Nodes' instances, their group and its template, once, and nothing else", async () => {
  const nodes = [
    { instanceId: 'i-1', addresses: [] },
    { addresses: ['10.0.0.2'] },
    { instanceId: 'i-3', foreign: 'karpenter', addresses: [] },
  ];
  const missing = await tagsFor(...nodes);
  expect(Object.values(missing.byKind)).toEqual([['i-1', 'i-2'], ['ours'], [cloud.group('ours').template.id]]);
  await addTags(config, 'shop', missing);
  expect(Object.values((await tagsFor(...nodes)).byKind).flat()).toEqual([]);
  expect([cloud.instance('i-3').tags, cloud.group('strangers').tags]).toEqual([{}, {}]);
});

it("refuses another cluster's instance", () =>
  expect(tagsFor({ instanceId: 'i-4', addresses: [] })).rejects.toThrow(
    'i-4 has the tag replank:cluster=bank already',
  ));

it('takes no instance of another VPC for its address', () => {
  const [a, b] = [{ VpcId: 'vpc-a' }, { VpcId: 'vpc-b' }];
  expect(inClustersVpc([], [b, a, a])).toEqual([a, a]);
  expect(inClustersVpc([b], [a, a, b])).toEqual([b]);
  expect(() => inClustersVpc([], [a, b])).toThrow('both have instances with their addresses');
});

it("gives a deployment kubeadm's endpoint in place of a tunnel, and a relay only for a private address", async () => {
  const kubeadm = (endpoint: string) =>
    `apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.33.4\netcd: { local: {} }\ncontrolPlaneEndpoint: ${endpoint}`;
  expect(await endpointOf('https://127.0.0.1:16443', kubeadm('10.0.0.9'))).toBe('https://10.0.0.9:6443');
  expect(await endpointOf('https://10.0.0.8:443', kubeadm('10.0.0.9:6443'))).toBe('https://10.0.0.8');
  expect(
    await Promise.all(['10.0.0.9', '[fd00::1]', '192.0.2.1'].map((host) => needsRelay(`https://${host}`))),
  ).toEqual([true, true, false]);
});
