import type { Etcd } from '../../../core/policy/quorum.ts';
import type { Host } from './host.ts';
import type { Hosts } from './hosts.ts';

/** Reads the etcd cluster's status from one node, and finds which member answers at each URL. */
export async function observeEtcd(hosts: Hosts, from: Host, certificatesDir: string, urls: string[]) {
  const answers = await hosts.run(from, 'etcd-status', { PKI: certificatesDir, ENDPOINTS: urls.join(' ') });
  const reports = Object.entries(answers).flatMap(([url, answer]) =>
    answer ? [{ ...answer, url, id: answer.status?.header?.member_id, healthy: answer.health?.health === 'true' }] : [],
  );
  // A partitioned member may report a stale member list and leader, so a healthy member's report is preferred.
  const trusted = reports.find(({ healthy }) => healthy) ?? reports[0];
  const etcd: Etcd = {
    leader: trusted?.status?.leader,
    clusterVersion: trusted?.version.etcdcluster,
    members: (trusted?.list?.members ?? []).map(({ ID: id, name, isLearner: learner, peerURLs }) => {
      const report = reports.find((each) => each.id === id);
      return {
        id,
        name,
        learner,
        healthy: report?.healthy ?? false,
        version: report?.version.etcdserver,
        peers: peerURLs.map((url) => url.replace(/^\w+:\/\/\[?|\]?:\d+$/g, '')),
        peerUrls: peerURLs,
        bytes: report?.status?.dbSize,
      };
    }),
  };
  const alarms = reports
    .flatMap(({ status }) => status?.errors ?? [])
    .flatMap((error) => /alarm:(\w+)/.exec(error)?.[1] ?? []);
  return {
    ...etcd,
    alarms: [...new Set(alarms)],
    memberAt: (url: string) => reports.find((report) => report.url === url)?.id,
  };
}

/** An external etcd's servers, as a node's API server reaches them. There are none while that API server is down. */
export const observeExternalEtcd = async (hosts: Hosts, from: Host, httpUrls: string[]) =>
  Object.entries(await hosts.run(from, 'external-etcd-status', { HTTP_URLS: httpUrls.join(' ') })).map(
    ([url, answer]) => ({
      url,
      healthy: answer?.health?.health === 'true',
      version: answer?.version.etcdserver,
      bytes: answer?.status?.dbSize ?? 0,
      /** Whether etcd's JSON gateway answers. replank takes snapshots through that gateway. */
      hasGateway: answer?.status?.header !== undefined,
    }),
  );

export function whyExternalEtcdIsUnhealthy(servers: Awaited<ReturnType<typeof observeExternalEtcd>>) {
  const unhealthy = servers.flatMap(({ url, healthy }) => (healthy ? [] : url));
  if (servers.length === 0) return 'no running API server says where etcd is';
  return unhealthy.length > 0 ? `the external etcd is not healthy at ${unhealthy.join(', ')}` : undefined;
}
