import { awaitAll } from '../../../core/await-all.ts';
import { COMPONENTS, KUBERNETES_COMPONENTS } from '../../../core/kubeadm/components.ts';
import { done } from '../../runtime/step.ts';
import { type ControlPlaneContext, controlPlaneStep } from '../context.ts';
import { ensureImages } from '../images.ts';
import { keepEdits, knownDigests, optionalComponents } from '../manifest-edits.ts';
import { requireSafeToStop } from '../safety-checks.ts';
import { sendAhead, stepsAhead } from '../send-ahead.ts';
import { checkBeforeEtcdSwap, observeSwaps, placeManifests, recordSwaps } from '../swaps.ts';

/** The safety checks are made again here, because leaving a load balancer takes minutes. */
const checkBeforeStop = (context: ControlPlaneContext, checksImages: boolean) =>
  awaitAll([
    checksImages ? ensureImages(context) : undefined,
    requireSafeToStop(context),
    observeSwaps(context, KUBERNETES_COMPONENTS),
  ]);

async function prepareToStop(context: ControlPlaneContext, changesEtcd: boolean) {
  const { records, node, direction } = context;
  // In a rollback, a half-upgraded node skips the image check, because it has nothing to lose by trying.
  const isFullyUpgraded = (await records.swaps(node.instanceId)).every(({ hashAfter }) => hashAfter);
  const [[pulled, , swaps], kept] = await awaitAll([
    checkBeforeStop(context, direction === 'forward' || isFullyUpgraded),
    keepEdits(context, changesEtcd && !context.run.noReturn.etcd ? COMPONENTS : KUBERNETES_COMPONENTS),
  ]);
  // Pulling an image or merging edits may also have taken minutes.
  if (pulled ?? kept) await requireSafeToStop(context);
  await recordSwaps(context, swaps);
  return pulled ?? kept;
}

/** For the step just before the stop. An answer is used only if its command is a few seconds old at most. */
export async function sendStopChecksAhead(context: ControlPlaneContext) {
  const [next] = await stepsAhead(context);
  if (context.direction === 'back') return;
  if (next?.step.kind === 'stop-api-server') await sendAhead(context, next, (ahead) => checkBeforeStop(ahead, true));
  if (next?.step.kind === 'upgrade-kubelet') await sendAhead(context, next, requireSafeToStop);
}

export const stopApiServer = controlPlaneStep(async (context) => {
  const { hosts, records, run, node, certificatesDir } = context;
  const [next] = await stepsAhead(context);
  const changesEtcd = next?.step.kind === 'upgrade-etcd';
  const note = (await hosts.isInFlight(node, 'withhold')) ? undefined : await prepareToStop(context, changesEtcd);
  const [KNOWN, optional] = await Promise.all([knownDigests(context), optionalComponents(context)]);
  const [{ leftAlone }] = await awaitAll([
    hosts.run(node, 'withhold', {
      PKI: certificatesDir,
      COMPONENTS: KUBERNETES_COMPONENTS.join(' '),
      EARLY: 'true',
      FORWARDING: node.forwarding ? 'true' : '',
      KNOWN,
      OPTIONAL: optional.join(' '),
    }),
    // Not sent early in a rollback: a member may still be starting, and that decides whether etcd can be rolled back.
    context.direction === 'forward' && changesEtcd && sendAhead(context, next, checkBeforeEtcdSwap),
  ]);
  const swaps = leftAlone ? await records.swaps(node.instanceId) : [];
  await recordSwaps(
    context,
    swaps.flatMap((swap) => (leftAlone?.includes(swap.component) ? { ...swap, leftAloneIn: run.position.leg } : [])),
  );
  return done(note);
});

export const swapManifest = controlPlaneStep(async (context) => {
  const { components = [] } = context.step;
  // A node that is out of service had its images and its manifests checked before its API server stopped.
  const isChecked = context.node.outOfService;
  const [pulled, kept, swaps] = await awaitAll([
    isChecked ? undefined : ensureImages(context, components),
    isChecked ? undefined : keepEdits(context, components),
    observeSwaps(context, components),
  ]);
  await recordSwaps(context, swaps);
  await placeManifests(context, components);
  return done(pulled ?? kept);
});

export const refreshKubelet = controlPlaneStep(async ({ hosts, node }) => {
  await hosts.run(node, 'restart-kubelet', {});
  return done();
});
