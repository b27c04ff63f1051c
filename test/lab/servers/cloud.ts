/** EC2, Auto Scaling and Elastic Load Balancing for the lab: the local model, over real nodes. Runs on the hub. */
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLUSTER_TAG } from '../../../core/api/tags.ts';
import { Cloud, type Hardware } from '../../../local/cloud/cloud.ts';
import { serveCloud } from '../../../local/cloud/serve.ts';
import { NLB } from '../../../local/simulator/balancer.ts';
import { ACCOUNT, amiOf, CLOUD_PORT, CLUSTER, GROUPS, type Role, TARGET_GROUP, VERSIONS } from '../layout.ts';
import { join, prepare } from '../node/kubeadm.ts';
import { boot, destroy, isRunning, machine, machines, reserve } from '../node/machine.ts';
import { gatherSupplies } from '../supplies/index.ts';
import { userDataOf } from '../user-data.ts';
import { serveAccount } from './account.ts';
import { passesHealthCheck, route, stopHealthChecks } from './balancer.ts';
import { startNetworkLoadBalancer } from './network-load-balancer.ts';

const { balancer, unregistered } = JSON.parse(process.argv[2]);
const isNlb = balancer === 'nlb';
const controlPlane = machines().flatMap(({ role, address }) => (role === 'control-plane' ? address : []));

const hardware: Hardware = {
  images: VERSIONS.map(amiOf),
  launch(imageId, templateName) {
    const version = VERSIONS.find((each) => amiOf(each) === imageId) ?? '';
    const node = reserve(templateName === GROUPS.worker ? 'worker' : 'control-plane', version);
    const script = userDataOf(node.role);
    const booted = gatherSupplies([version], console.log)
      .then(() => boot(node))
      .then(() => prepare(node, script));
    if (node.role === 'worker' && script === undefined) booted.then(() => join(node)).catch(console.error);
    return { id: node.instanceId, address: node.address, booted };
  },
  terminate: (id) => destroy(machine(id)),
  isRunning: (id) => isRunning(machine(id)),
  ...(isNlb ? await startNetworkLoadBalancer(controlPlane) : { route, passesHealthCheck }),
};

const cloud = new Cloud(hardware);
cloud.account = ACCOUNT;
for (const [role, name] of Object.entries(GROUPS) as [Role, string][]) {
  const members = machines().filter((node) => node.role === role);
  cloud.createGroup({
    name,
    imageId: amiOf(machine('cp1').version),
    tags: unregistered ? {} : { [CLUSTER_TAG]: CLUSTER },
    targetGroups: role === 'control-plane' ? [TARGET_GROUP] : [],
    instances: members.map((node) => ({ id: node.instanceId, address: node.address, launchedAt: node.createdAt })),
  });
}

if (isNlb) {
  Object.assign(cloud.delays, { registering: NLB.registering, draining: NLB.draining });
  await stopHealthChecks();
}

createServer(serveAccount(serveCloud(cloud))).listen(CLOUD_PORT, '127.0.0.1');
for (;;) {
  await sleep(2000);
  await cloud.reconcile().catch(console.error);
}
