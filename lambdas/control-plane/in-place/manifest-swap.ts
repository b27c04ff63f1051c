import { awaitAll } from '../../../core/await-all.ts';
import { COMPONENTS, KUBERNETES_COMPONENTS } from '../../../core/kubeadm/components.ts';
import { done } from '../../runtime/step.ts';
import { type ControlPlaneContext, controlPlaneStep } from '../context.ts';
import { ensureImages } from '../images.ts';
import { keepEdits, knownDigests, optionalComponents } from '../manifest-edits.ts';
import { requireSafeToStop } from '../safety-checks.ts';
import { sendAhead, stepsAhead } from '../send-ahead.ts';
import { checkBeforeEtcdSwap, observeSwaps, placeManifests, recordSwaps } from '../swaps.ts';

/** The next step, if it changes etcd. */
async function etcdSwapAfter(context: ControlPlaneContext) {
  const [next] = await stepsAhead(context);
  return next?.step.kind === 'upgrade-etcd' ? next : undefined;
}

/** The safety checks are made again here, because leaving a load balancer takes minutes. */
async function checkBeforeStop(context: ControlPlaneContext) {
  const { records, run, node, direction } = context;
  const [swaps, etcdSwap] = await Promise.all([records.swaps(node.instanceId), etcdSwapAfter(context)]);
  // In a rollback, a half-upgraded node skips the image check, because it has nothing to lose by trying.
  const checksImages = direction === 'forward' || swaps.every(({ hashAfter }) => hashAfter);
  return awaitAll([
    checksImages ? ensureImages(context) : undefined,
    requireSafeToStop(context),
    observeSwaps(context, KUBERNETES_COMPONENTS),
    keepEdits(context, etcdSwap && !run.noReturn.etcd ? COMPONENTS : KUBERNETES_COMPONENTS),
  ]);
}

async function prepareToStop(context: ControlPlaneContext) {
  const [pulled, , swaps, kept] = await checkBeforeStop(context);
  // Pulling an image or merging edits may also have taken minutes.
  if (pulled ?? kept) await requireSafeToStop(context);
  await recordSwaps(context, swaps);
  return pulled ?? kept;
}

/** For the step just before the stop. An answer is used only if its command is a few seconds old at most. */
export async function sendStopChecksAhead(context: ControlPlaneContext) {
  const [next] = await stepsAhead(context);
  if (next?.step.kind === 'stop-api-server') await sendAhead(context, next, checkBeforeStop);
  if (next?.step.kind === 'upgrade-kubelet') await sendAhead(context, next, requireSafeToStop);
}

export const stopApiServer = controlPlaneStep(async (context) => {
  const { hosts, records, run, node, certificatesDir } = context;
  const note = (await hosts.isInFlight(node, 'withhold')) ? undefined : await prepareToStop(context);
  const [KNOWN, optional, etcdSwap] = await Promise.all([
    knownDigests(context),
    optionalComponents(context),
    etcdSwapAfter(context),
  ]);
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
    context.direction === 'forward' && etcdSwap && sendAhead(context, etcdSwap, checkBeforeEtcdSwap),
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
