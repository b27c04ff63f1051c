import { base64 } from '../../../core/base64.ts';
import { temporaryStaticPodFor } from '../../../core/kubeadm/self-hosting.ts';
import { backupFolderOf, secondsAt } from '../../../core/run/run.ts';
import { done, waiting } from '../../runtime/step.ts';
import { ensureImages } from '../images.ts';
import { requireSafeToStop } from '../safety-checks.ts';
import { type ComponentContext, componentStep } from './component.ts';

/** How long the kubelet gets to restart the DaemonSet's API server by itself. */
const RESTART_SECONDS = 30;

const otherTemporaryPods = ({ node, COMPONENT }: ComponentContext) =>
  (node.standIns ?? []).filter((each) => each !== COMPONENT);

/** Starts a temporary static pod, always of the old version, in an upgrade or a rollback. The API is not needed. */
async function start(context: ComponentContext) {
  const { run, records, hosts, node, direction, COMPONENT, before, readStored } = context;
  if (!node.standIns?.includes(COMPONENT)) {
    await ensureImages(context, [COMPONENT]);
    if (direction === 'forward' && context.step.kind === 'raise-stand-in') await requireSafeToStop(context);
    await records.put('node', node.instanceId, { ...node, standIns: [...otherTemporaryPods(context), COMPONENT] });
  }
  const pod = temporaryStaticPodFor(
    await readStored(before),
    COMPONENT,
    node.addresses?.[0] ?? '',
    `${backupFolderOf(run)}/volumes/${COMPONENT}`,
  );
  await hosts.run(node, 'raise-stand-in', { COMPONENT, POD: base64(pod) });
}

export const startTemporaryPod = componentStep((context) => start(context).then(() => done()));

/** Starts a temporary API server on a node whose own is down. That takes nothing away, so no safety check is made. */
export const reviveApiServer = componentStep(async (context) => {
  const { run, hosts, node, readStatus } = context;
  if (!(await hosts.hasSent(node, 'raise-stand-in'))) {
    if ((await readStatus(['kube-apiserver'], 10))['kube-apiserver']?.healthy) return done();
    if (secondsAt(run.position) < RESTART_SECONDS) return waiting(`the API server on ${node.name} is not healthy`);
  }
  await start(context);
  return done('the API server was down, and now runs as a temporary static pod');
});

export const stopTemporaryPod = componentStep(async (context) => {
  const { records, hosts, node, direction, COMPONENT, certificatesDir } = context;
  if (direction === 'forward' && !(await hosts.isInFlight(node, 'dismiss-stand-in'))) await requireSafeToStop(context);
  await hosts.run(node, 'dismiss-stand-in', { PKI: certificatesDir, COMPONENT });
  await records.put('node', node.instanceId, { ...node, standIns: otherTemporaryPods(context) });
  return done(node.standIns?.includes(COMPONENT) ? undefined : 'there was no temporary static pod');
});
