import type { ClusterEntry } from '../../cdk/clusters-file.ts';
import { maintenanceFor, windowAt } from '../../core/api/maintenance.ts';
import { ACTION_DETAIL_TYPES } from '../../core/api/operator-actions.ts';
import type { Message } from '../../core/api/queue-message.ts';
import { runIdOf, UPGRADE_REQUESTED, type UpgradeRequest } from '../../core/api/request.ts';
import type { Reason } from '../../core/api/state-changes.ts';
import { digestOfValue } from '../../core/kubeadm/manifest.ts';
import { hasEnded, holdsCluster, type Run } from '../../core/run/run.ts';
import { needsExecution } from '../../lambdas/runtime/ownership.ts';
import type { Connection } from '../deployment.ts';

/** A `waiting` run continues by itself, a `paused` run was paused by a rollout, and a `failing` run is rolling back. */
export type UpgradeStatus = 'pending' | 'running' | 'waiting' | 'paused' | 'failing' | 'failed' | 'done';

export type FleetConnection = Pick<Connection, 'runs' | 'send' | 'now' | 'hasLostExecution'>;

/** A request that has started no run after this long counts as failed. */
const DISPATCH_TIMEOUT_MS = 600_000;
const FAILING: Reason[] = ['step-failed', 'rollback-failed', 'abort-ordered', 'rollback-ordered', 'execution-lost'];

/**
 * One cluster's upgrade in a fleet rollout, or the plan that checks its health afterwards. The run's id is derived from
 * the request, so a repeated command finds the same runs, and a rollout needs no state of its own.
 */
export class ClusterUpgrade {
  run?: Run;
  status: UpgradeStatus = 'pending';
  private attempt = 1;
  private sent?: { id: string; at: number };

  /** `discriminator` gives different run ids to requests that are otherwise identical. */
  constructor(
    readonly cluster: ClusterEntry,
    private readonly connection: FleetConnection,
    private readonly request: UpgradeRequest,
    private readonly discriminator = '',
  ) {}

  private idOf(attempt: number) {
    return `fleet-${digestOfValue([JSON.parse(JSON.stringify(this.request)), this.discriminator]).slice(0, 16)}-${attempt}`;
  }

  private runOf(attempt: number) {
    return this.connection.runs.find(runIdOf(this.cluster.name, this.idOf(attempt)));
  }

  /** Finds the latest attempt at this request, and moves on to a new attempt if one is needed. */
  async open(retry: boolean) {
    while (await this.runOf(this.attempt + 1)) this.attempt++;
    await this.poll();
    if (this.run && (await this.needsNewAttempt(this.run, retry))) {
      this.attempt++;
      await this.poll();
    }
    return this;
  }

  /**
   * A success no longer counts once a later run has changed the cluster. A failure counts until --retry, and even then
   * while the failed run holds the cluster's lock.
   */
  private async needsNewAttempt(run: Run, retry: boolean) {
    if (run.state === 'succeeded') return (await this.connection.runs.lastOf(this.cluster.name))?.id !== run.id;
    return retry && this.status === 'failed' && (run.kind === 'plan' || !holdsCluster(run));
  }

  async poll() {
    this.run = await this.runOf(this.attempt);
    this.status = this.run ? await this.statusOf(this.run) : this.statusWithoutRun();
  }

  private statusWithoutRun() {
    if (!this.sent) return 'pending';
    return this.connection.now() - this.sent.at > DISPATCH_TIMEOUT_MS ? 'failed' : 'running';
  }

  private async statusOf(run: Run): Promise<UpgradeStatus> {
    if (!hasEnded(run)) {
      // A plan takes no lock, so the dispatcher's reconcile pass does not notice when its execution dies.
      if (run.kind === 'plan' && (await this.connection.hasLostExecution(run))) return 'failed';
      return FAILING.includes(run.reason) ? 'failing' : 'running';
    }
    if (run.state === 'succeeded' || run.state === 'planned') return 'done';
    if (run.awaiting) return 'waiting';
    const isResumed = holdsCluster(run) && this.sent?.id === this.actionId('resume', run);
    if (isResumed || (await needsExecution(this.connection.runs, run))) return 'running';
    return run.state === 'parked' && run.obeyed?.startsWith('fleet-pause-') ? 'paused' : 'failed';
  }

  private actionId(verb: 'pause' | 'resume', { id, position }: Run) {
    return `fleet-${verb}-${id}-${position.leg}`;
  }

  private async send(message: Message) {
    await this.connection.send(message);
    this.sent = { id: message.id, at: this.connection.now() };
  }

  private async act(verb: 'pause' | 'resume', run: Run, reason: string) {
    const id = this.actionId(verb, run);
    if (this.sent?.id === id) return;
    await this.send({
      id,
      'detail-type': ACTION_DETAIL_TYPES[verb],
      detail: { cluster: this.cluster.name, runId: run.id, reason },
    });
  }

  /** A request is sent only in an open window. Otherwise its run would park, and might start after another failed. */
  get window() {
    const { request, cluster, connection } = this;
    return windowAt(request.planOnly ? undefined : maintenanceFor(cluster.settings, request), connection.now());
  }

  async start() {
    if (this.run) await this.act('resume', this.run, 'the rollout goes on');
    else await this.send({ id: this.idOf(this.attempt), 'detail-type': UPGRADE_REQUESTED, detail: this.request });
    this.status = 'running';
  }

  async pause(reason: string) {
    if (this.run) await this.act('pause', this.run, reason);
  }

  /** A plan of the cluster after this upgrade. Nodes that are not Ready, and failing health gates, block that plan. */
  healthCheck() {
    return new ClusterUpgrade(this.cluster, this.connection, { ...this.request, planOnly: true }, this.run?.id);
  }

  /** The status in one line, for the user. */
  describe() {
    const { run, status, window } = this;
    if (status === 'pending')
      return window.isOpen ? 'not begun' : `not begun; its next window opens at ${window.until}`;
    if (!run) return status === 'failed' ? 'the request started no run. Look in the dead-letter queue' : 'requested';
    if (run.kind === 'plan' && status !== 'failed') return status === 'done' ? 'still healthy' : 'being checked';
    if (status === 'running') return `running, as ${run.id}`;
    if (status === 'failing') return `going back: ${run.errors[0]?.split('\n')[0] ?? run.reason}`;
    return `${run.state}: ${run.outcome?.message.split('\n')[0] ?? 'its execution has stopped'}`;
  }
}
