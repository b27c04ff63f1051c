import type { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import type { Api } from '../../clients/kubernetes/api.ts';
import {
  readClusterConfiguration,
  readKubeletConfiguration,
  readMirrors,
  readSelfHosted,
} from '../../clients/kubernetes/control-plane.ts';
import { listFailClosedWebhooks, listUnavailableApis } from '../../clients/kubernetes/extensions.ts';
import { listNodes } from '../../clients/kubernetes/nodes.ts';
import { readRollout } from '../../clients/kubernetes/rollouts.ts';
import { listVolumes } from '../../clients/kubernetes/volumes.ts';
import { listBudgets, listNamespaceLabels, listPods } from '../../clients/kubernetes/workloads.ts';
import { alarmsOff, sickSystemPods, sickWorkloads } from '../../nodes/health.ts';

/** The cluster as its API describes it. Every list is read in pages, and only a summary of each object is kept. */
export async function surveyApi(api: Api, settings: ClusterSettings) {
  const [listed, mirrorOf, configuration, kubeletConfiguration, proxy, coredns, daemonSets] = await Promise.all([
    listNodes(api),
    readMirrors(api),
    readClusterConfiguration(api),
    readKubeletConfiguration(api),
    readRollout(api, 'kube-proxy'),
    readRollout(api, 'coredns'),
    readSelfHosted(api),
  ]);
  const [pods, budgets, volumes, namespaces, webhooks, unavailableApis] = await Promise.all([
    listPods(api),
    listBudgets(api),
    listVolumes(api),
    listNamespaceLabels(api),
    listFailClosedWebhooks(api),
    listUnavailableApis(api),
  ]);
  const [systemPods, workloads, alarms] = await Promise.all([
    sickSystemPods(
      api,
      listed.filter(({ ready, foreign }) => ready && !foreign),
    ),
    // Whether so many nodes may be down is for another check to say.
    sickWorkloads(api, settings, listed.filter(({ ready }) => !ready).length),
    alarmsOff(settings),
  ]);
  return {
    server: api.server,
    sickSystemPods: systemPods,
    redGates: [...alarms, ...workloads],
    listed,
    mirrorOf,
    daemonSets,
    configuration,
    kubeletConfiguration,
    addons: { 'kube-proxy': proxy, coredns },
    pods: pods.filter(({ belongsToNode }) => !belongsToNode),
    /** Finished pods and those of DaemonSets are among these. */
    podsWithStorage: pods.filter(
      ({ claims, ephemeral, hostPaths }) => claims.length + ephemeral.length + hostPaths.length > 0,
    ),
    budgets,
    volumes,
    namespaces,
    webhooks,
    unavailableApis,
  };
}
export type ApiSurvey = Awaited<ReturnType<typeof surveyApi>>;
