import type { StepContext } from './step.ts';

/** Why the cluster with this UID is not the one that was registered, if it is not. Without a `uid` setting, the first UID seen is trusted. */
export async function whyWrongCluster({ run: { request, settings }, runs }: StepContext, uid: string, server: string) {
  const journal = runs.journalOf(request.cluster);
  const seen = await journal.uid();
  const registered = settings.uid ?? seen ?? uid;
  if (registered === uid) {
    if (seen !== uid) await journal.saveUid(uid);
    return undefined;
  }
  return {
    message: `${server} is another cluster than "${request.cluster}": its kube-system has the UID ${uid}, and not ${registered}.`,
    remedy: `Correct the kubeconfig in the secret. If the cluster was built anew, set "uid: ${uid}" in clusters.yaml, and deploy.`,
  };
}
