import { base64 } from '../../../core/base64.ts';
import { daemonSetOf, readTemplate, rollingTo, specPatch } from '../../../core/kubeadm/self-hosting.ts';
import { StepFailed } from '../../../core/run/errors.ts';
import { swapKey } from '../../../core/run/records.ts';
import { readDaemonSet } from '../../clients/kubernetes/addons.ts';
import type { Api } from '../../clients/kubernetes/api.ts';
import { connect } from '../../clients/kubernetes/api.ts';
import { listSystemPods } from '../../clients/kubernetes/workloads.ts';
import type { StepFunction } from '../../runtime/step.ts';
import { done, waiting } from '../../runtime/step.ts';
import type { ComponentInHand } from './component.ts';
import { componentInHand } from './component.ts';

/** A pod that has exited this often since its rollout began will not come up. */
const MOST_RESTARTS = 2;

/** What somebody has changed since the plan, or during a soak, is not to be lost. */
async function requireUnedited({ COMPONENT, before, after }: ComponentInHand, api: Api) {
  const live = await readDaemonSet(api, daemonSetOf(COMPONENT));
  if (live && [before.digest, after.digest].includes(readTemplate(live.template, '').digest)) return live;
  throw new StepFailed(`${daemonSetOf(COMPONENT)} was changed after the plan. Undo that, or resume to plan again.`);
}

/** The swaps are stored before the DaemonSet or a certificate changes, and say that it has to go back. */
async function prepare(hand: ComponentInHand, api: Api) {
  const { run, records, hosts, all, direction, COMPONENT, certificatesDir, before } = hand;
  const { strategy } = await requireUnedited(hand, api);
  await records.putOnce('strategy', COMPONENT, { patch: specPatch(strategy) });
  const backup = `template#${before.digest} of run ${run.id}`;
  for (const node of all) {
    const { instanceId } = node;
    if (direction === 'forward')
      await records.put('swap', swapKey(instanceId, COMPONENT), {
        instanceId,
        component: COMPONENT,
        backup,
        hashBefore: '',
      });
    await hosts.run(node, 'renew-credentials', {
      PKI: certificatesDir,
      COMPONENTS: direction === 'forward' ? COMPONENT : '',
    });
  }
}

/** Only a pod with no stand-in can start, and so show that it cannot. */
async function requireNoCrash({ run, all, witness, COMPONENT }: ComponentInHand, api: Api) {
  const since = Date.parse(run.position.since) - 1000;
  const pod = (await listSystemPods(api)).find(
    ({ owner, ready, restarts, createdAt }) =>
      owner === daemonSetOf(COMPONENT) && !ready && restarts >= MOST_RESTARTS && createdAt >= since,
  );
  const node = all.find(({ name }) => name === pod?.node);
  if (!node) return;
  const seen = (await witness([COMPONENT], 0, node))[COMPONENT];
  if (!seen?.healthy)
    throw new StepFailed(`${pod?.name} on ${node.name} keeps exiting. Its last log lines:\n${seen?.log}`);
}

export const rollDaemonSet: StepFunction = async (context) => {
  const hand = await componentInHand(context);
  const { run, hosts, node, all, direction, COMPONENT, before, after, readStored } = hand;
  const api = await connect(run);
  if (!(await hosts.hasSent(node, 'patch-daemon-set'))) await prepare(hand, api);
  const wanted = direction === 'forward' ? after : before;
  await hosts.run(node, 'patch-daemon-set', { COMPONENT, PATCH: base64(rollingTo(await readStored(wanted))) });

  const set = await readDaemonSet(api, daemonSetOf(COMPONENT));
  if (!set) throw new StepFailed(`${daemonSetOf(COMPONENT)} is gone.`);
  // Beside a stand-in a pod cannot be ready, so it is enough that it is there.
  if (all.some(({ standIns }) => standIns?.includes(COMPONENT))) {
    if (set.updated < all.length)
      return waiting(`${set.updated} of ${all.length} nodes have the next pod`, set.updated);
  } else if (set.unfinished) {
    if (direction === 'forward') await requireNoCrash(hand, api);
    return waiting(set.unfinished, set.updated);
  }
  const own = await hand.records.find('strategy', COMPONENT);
  if (own && own.patch !== specPatch(set.strategy))
    await hosts.run(node, 'patch-daemon-set', { COMPONENT, PATCH: base64(own.patch) }, 'strategy');
  return done();
};
