import { compareVersions, versionIn } from '../../core/policy/version.ts';
import type { Machine } from './machine.ts';
import { schemeOf } from './program.ts';

/** The size of a small cluster's database, and so of its snapshot. */
export const DATABASE_BYTES = 2_900_000;

export const memberIdOf = ({ address }: Machine) => address.replace(/\D/g, '');

const minorOf = (version: string) => `3.${versionIn(version)?.minor}.0`;

/** etcd's members, leader and cluster version. With an external etcd, `members` is empty. */
export class Etcd {
  leader?: Machine;
  clusterVersion: string;
  /** The number of writes stored. A simulated client writes once a second. */
  writes = 0;
  learners: Machine[] = [];
  /** The members whose peer URL in etcd's member list is plain HTTP. */
  readonly listedPlain = new Set<Machine>();
  /** The version that each member ran last. */
  readonly lastRun = new Map<Machine, string>();

  constructor(
    public members: Machine[],
    version: string,
  ) {
    this.clusterVersion = minorOf(version);
  }

  get up() {
    return this.members.filter((member) => member.isUp('etcd'));
  }

  private listedSchemeOf(member: Machine) {
    return this.listedPlain.has(member) ? 'http' : 'https';
  }

  /** A member calls a peer at its listed URL, and in TLS needs a certificate that the peer trusts. */
  private reaches(caller: Machine, peer: Machine) {
    const scheme = this.listedSchemeOf(peer);
    const isTrusted =
      caller.pods.get('etcd')?.flags.has('peer-cert-file') && caller.etcdCertificatesBy === peer.etcdAuthority;
    return schemeOf(peer.pods.get('etcd'), 'listen-peer-urls') === scheme && (scheme === 'http' || isTrusted);
  }

  isInQuorum(member: Machine) {
    const reachable = this.up.filter(
      (peer) => peer === member || (this.reaches(member, peer) && this.reaches(peer, member)),
    );
    return member.isUp('etcd') && reachable.length > this.members.length / 2;
  }

  get hasQuorum() {
    return this.members.some((member) => this.isInQuorum(member));
  }

  tick() {
    if (!this.leader || !this.members.includes(this.leader) || !this.isInQuorum(this.leader))
      this.leader = this.members.find((member) => this.isInQuorum(member));
    for (const member of this.up) this.lastRun.set(member, member.versionOf('etcd') ?? '');
    const [oldest] = this.up.map((member) => minorOf(member.versionOf('etcd') ?? '')).sort(compareVersions);
    if (oldest && this.up.length === this.members.length && compareVersions(oldest, this.clusterVersion) > 0) {
      this.clusterVersion = oldest;
    }
  }

  /** What the member at `url` answers to the node `asker`, in the format of etcd's JSON gateway. */
  answersAt(url: string, asker: Machine) {
    const member = this.up.find((each) => each.pods.get('etcd')?.flags.get('advertise-client-urls') === url);
    if (!member || (url.startsWith('https:') && asker.etcdCertificatesBy !== member.etcdAuthority)) return null;
    const entryOf = (node: Machine, isLearner: boolean) => ({
      ID: memberIdOf(node),
      name: isLearner ? '' : node.name,
      peerURLs: [`${this.listedSchemeOf(node)}://${node.address}:2380`],
      isLearner,
    });
    const voters = this.members.map((each) => entryOf(each, false));
    const learners = this.learners.map((each) => entryOf(each, true));
    return {
      version: { etcdserver: member.versionOf('etcd')?.replace(/-0$/, '') ?? '', etcdcluster: this.clusterVersion },
      health: { health: String(this.isInQuorum(member)) },
      status: {
        header: { member_id: memberIdOf(member) },
        leader: this.leader && memberIdOf(this.leader),
        dbSize: DATABASE_BYTES,
      },
      list: { members: [...voters, ...learners] },
    };
  }
}
