import { base64 } from '../../../core/base64.ts';
import { daemonSetOf, readTemplate, rollingUpdatePatch, specPatch } from '../../../core/kubeadm/self-hosting.ts';
import { StepFailed } from '../../../core/run/errors.ts';
import { swapKey } from '../../../core/run/records.ts';
import { readDaemonSet } from '../../clients/kubernetes/addons.ts';
import { type Api, connect } from '../../clients/kubernetes/api.ts';
import { listSystemPods } from '../../clients/kubernetes/workloads.ts';
import { done, waiting } from '../../runtime/step.ts';
import { type ComponentContext, componentStep } from './component.ts';

/** A pod that has restarted this often since its rollout began is taken to have failed. */
const MAX_RESTARTS = 2;

/** Fails the step rather than overwrite an edit that was made to the DaemonSet after the plan or during a soak. */
async function requireUnedited({ COMPONENT, before, after }: ComponentContext, api: Api) {
  const live = await readDaemonSet(api, daemonSetOf(COMPONENT));
  if (live && [before.digest, after.digest].includes(readTemplate(live.template, '').digest)) return live;
  throw new StepFailed(`${daemonSetOf(COMPONENT)} was changed after the plan. Undo that, or resume to plan again.`);
}

/** A node's swap is stored before its certificates or the DaemonSet change, so that a rollback knows to undo them. */
async function prepare(context: ComponentContext, api: Api) {
  const { run, records, hosts, all, direction, COMPONENT, certificatesDir, before } = context;
  const { strategy } = await requireUnedited(context, api);
  await records.putOnce('strategy', COMPONENT, { patch: specPatch(strategy) });
  const backup = `template#${before.digest} of run ${run.id}`;
  const isUpgrade = direction === 'forward';
  for (const node of all) {
    const swap = { instanceId: node.instanceId, component: COMPONENT, backup, hashBefore: '' };
    if (isUpgrade) await records.put('swap', swapKey(node.instanceId, COMPONENT), swap);
    await hosts.run(node, 'renew-credentials', { PKI: certificatesDir, COMPONENTS: isUpgrade ? COMPONENT : '' });
  }
}

/** Fails the step if a new pod keeps crashing. A pod can start, and so crash, only where no temporary pod runs. */
async function requireNoCrash({ run, all, readStatus, COMPONENT }: ComponentContext, api: Api) {
  const since = Date.parse(run.position.since) - 1000;
  const pod = (await listSystemPods(api)).find(
    ({ owner, ready, restarts, createdAt }) =>
      owner === daemonSetOf(COMPONENT) && !ready && restarts >= MAX_RESTARTS && createdAt >= since,
  );
  const node = all.find(({ name }) => name === pod?.node);
  if (!node) return;
  const seen = (await readStatus([COMPONENT], 0, node))[COMPONENT];
  if (!seen?.healthy)
    throw new StepFailed(`${pod?.name} on ${node.name} keeps exiting. Its last log lines:\n${seen?.log}`);
}

export const rollDaemonSet = componentStep(async (context) => {
  const { run, hosts, node, all, direction, COMPONENT, before, after, readStored } = context;
  const api = await connect(run);
  if (!(await hosts.hasSent(node, 'patch-daemon-set'))) await prepare(context, api);
  const wanted = direction === 'forward' ? after : before;
  await hosts.run(node, 'patch-daemon-set', { COMPONENT, PATCH: base64(rollingUpdatePatch(await readStored(wanted))) });

  const set = await readDaemonSet(api, daemonSetOf(COMPONENT));
  if (!set) throw new StepFailed(`${daemonSetOf(COMPONENT)} is gone.`);
  // A temporary static pod holds the component's port, so the new pod cannot become Ready and only has to exist.
  if (all.some(({ standIns }) => standIns?.includes(COMPONENT))) {
    if (set.updated < all.length)
      return waiting(`${set.updated} of ${all.length} nodes have the updated pod`, set.updated);
  } else if (set.unfinished) {
    if (direction === 'forward') await requireNoCrash(context, api);
    return waiting(set.unfinished, set.updated);
  }
  const own = await context.records.find('strategy', COMPONENT);
  if (own && own.patch !== specPatch(set.strategy))
    await hosts.run(node, 'patch-daemon-set', { COMPONENT, PATCH: base64(own.patch) }, 'strategy');
  return done();
});
