/** Reads each cluster's versions from its API, and adds what the table knows of its backups and of its nodes' files. */

import { once } from 'node:events';
import { mapValues, uniq } from 'es-toolkit';
import type { ClusterSettings } from '../../core/api/cluster-settings.ts';
import { listNames } from '../../core/api/findings.ts';
import type { ClusterInventory } from '../../core/api/inventory.ts';
import { mapConcurrently } from '../../core/concurrency.ts';
import { groupBy } from '../../core/grouping.ts';
import { readConfiguration } from '../../core/kubeadm/kubeadm-config.ts';
import { endOfLifeOf } from '../../core/policy/end-of-life.ts';
import { maskText } from '../../core/policy/masking.ts';
import type { RunningComponent } from '../../core/policy/skew.ts';
import { compareVersions, sameVersion } from '../../core/policy/version.ts';
import { messageOf } from '../../core/run/errors.ts';
import type { Run } from '../../core/run/run.ts';
import { type Api, connect } from '../clients/kubernetes/api.ts';
import {
  readClusterConfiguration,
  readClusterUid,
  readMirrorPods,
  runningOn,
} from '../clients/kubernetes/control-plane.ts';
import { listNodes } from '../clients/kubernetes/nodes.ts';
import { certificateExpiryAt, verifiedTls } from '../clients/kubernetes/probe.ts';
import type { Runs } from '../clients/store/runs.ts';
import { settingsOfAllClusters } from '../clients/store/settings.ts';

const CLUSTERS_AT_ONCE = 25;
const DEADLINE_SECONDS = 10;

const distinctVersions = (running: RunningComponent[]) =>
  uniq(running.map(({ version }) => version)).sort(compareVersions);

/** One phrase for each version that runs although kubeadm-config names another. */
function versionDrift(running: RunningComponent[], configured: string) {
  const others = running.filter(({ version }) => !sameVersion(version, configured));
  return [...groupBy(others, ({ component, version }) => [`${component} ${version}`])].map(
    ([what, alike]) =>
      `${what} on ${listNames(
        alike.map(({ subject }) => subject),
        3,
      )}`,
  );
}

/** Not every endpoint shows its certificate, since a kubeconfig may name a proxy or skip verification. */
function servedCertificateExpiry({ server, cluster, relay }: Api) {
  const trust = { ca: cluster?.caData && atob(cluster.caData), name: cluster?.tlsServerName };
  return (relay ? relay.certificateExpiry(trust) : certificateExpiryAt(verifiedTls(server, trust))).catch(
    () => undefined,
  );
}

/** The last plan's reading of the nodes, unless a run has changed the cluster since. */
async function currentReading(runs: Runs, cluster: string, last?: Run) {
  const reading = await runs.journalOf(cluster).readingOfNodes();
  const hasChanged = last && (last.hop !== undefined || last.kind === 'restore');
  return reading && !(hasChanged && (last.endedAt ?? new Date().toISOString()) >= reading.at) ? reading : undefined;
}

async function readLive(runs: Runs, cluster: string, settings: ClusterSettings) {
  const last = await runs.lastOf(cluster);
  const api = await connect({ request: { cluster }, settings, movedServer: last?.movedServer });
  const [uid, nodes, mirrorOf, configuration, served, reading] = await Promise.all([
    readClusterUid(api),
    listNodes(api),
    readMirrorPods(api),
    readClusterConfiguration(api),
    servedCertificateExpiry(api),
    currentReading(runs, cluster, last),
  ]);
  const registered = settings.uid ?? (await runs.journalOf(cluster).uid()) ?? uid;
  if (uid !== registered)
    throw new Error(`Its kubeconfig leads to another cluster. Run \`replank doctor ${cluster}\`.`);
  const { kubernetesVersion } = readConfiguration(configuration);
  const { controlPlane, etcd, kubelets } = runningOn(nodes, mirrorOf);
  const [version = kubernetesVersion] = distinctVersions(
    controlPlane.filter(({ component }) => component === 'kube-apiserver'),
  );
  // A served certificate that the plan did not see means that somebody has renewed the certificates since.
  const isReadingOfServed = !served || reading?.certificateExpiries.includes(served);
  return {
    version,
    versions: mapValues({ controlPlane, etcd, kubelets }, distinctVersions),
    nodes: nodes.length,
    endOfLife: endOfLifeOf(version),
    certificatesExpireAt: (isReadingOfServed && reading?.certificateExpiries[0]) || served,
    drift: [...versionDrift([...controlPlane, ...kubelets], kubernetesVersion), ...(reading?.drift ?? [])],
    nodesReadAt: reading?.at,
  };
}

async function readBackups(runs: Runs, cluster: string) {
  const runId = await runs.journalOf(cluster).runWithLatestSnapshot();
  const snapshots = runId === undefined ? [] : await runs.recordsOf(runId).list('snapshot');
  const times = snapshots.map(({ takenAt }) => takenAt);
  return { newestBackupAt: times.sort().at(-1) };
}

const asRowError = (error: unknown) => ({ error: maskText(messageOf(error)) });

export async function inventoryOf(runs: Runs, clusters: string[]) {
  const deployed = await settingsOfAllClusters();
  async function rowOf(cluster: string): Promise<ClusterInventory> {
    const settings = deployed.get(cluster);
    if (!settings) return { cluster, error: `The deployment does not know "${cluster}" yet. Run \`npx cdk deploy\`.` };
    const overdue = once(AbortSignal.timeout(DEADLINE_SECONDS * 1000), 'abort').then(() => ({
      error: `The API gave no answer within ${DEADLINE_SECONDS} s.`,
    }));
    const live = readLive(runs, cluster, settings).catch(asRowError);
    const backups = await readBackups(runs, cluster).catch(asRowError);
    return { cluster, ...backups, ...(await Promise.race([live, overdue])) };
  }
  return mapConcurrently(clusters, rowOf, CLUSTERS_AT_ONCE);
}
