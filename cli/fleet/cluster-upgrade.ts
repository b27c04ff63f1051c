import type { ClusterEntry } from '../../cdk/clusters-file.ts';
import { maintenanceFor, windowAt } from '../../core/api/maintenance.ts';
import { ORDERS } from '../../core/api/operator-actions.ts';
import type { Message } from '../../core/api/queue-message.ts';
import { runIdOf, UPGRADE_REQUESTED, type UpgradeRequest } from '../../core/api/request.ts';
import type { Reason } from '../../core/api/state-changes.ts';
import { digestOfValue } from '../../core/kubeadm/manifest.ts';
import { hasEnded, holdsCluster, type Run } from '../../core/run/run.ts';
import { needsExecution } from '../../lambdas/runtime/ownership.ts';
import type { Connection } from '../deployment.ts';

/** `waiting` goes on by itself, `held` was paused by a rollout, and `failing` is on its way back. */
export type Standing = 'pending' | 'running' | 'waiting' | 'held' | 'failing' | 'failed' | 'done';

export type Link = Pick<Connection, 'runs' | 'send' | 'now' | 'isStranded'>;

const PATIENCE_MS = 600_000;
const SETBACKS: Reason[] = ['step-failed', 'rollback-failed', 'abort-ordered', 'rollback-ordered', 'execution-lost'];

/**
 * One request of a rollout to one cluster. Its id follows from the request, so the cluster's own table is all the state
 * that a rollout has, and the same command finds the same runs again.
 */
export class Errand {
  run?: Run;
  standing: Standing = 'pending';
  private attempt = 1;
  private sent?: { id: string; at: number };

  /** `occasion` tells apart errands that have the same request. */
  constructor(
    readonly cluster: ClusterEntry,
    private readonly link: Link,
    private readonly request: UpgradeRequest,
    private readonly occasion = '',
  ) {}

  private idOf(attempt: number) {
    return `fleet-${digestOfValue([JSON.parse(JSON.stringify(this.request)), this.occasion]).slice(0, 16)}-${attempt}`;
  }

  private runOf(attempt: number) {
    return this.link.runs.find(runIdOf(this.cluster.name, this.idOf(attempt)));
  }

  /** Finds the latest attempt, or makes way for a new one. */
  async open(retry: boolean) {
    while (await this.runOf(this.attempt + 1)) this.attempt++;
    await this.look();
    if (this.run && (await this.isSpent(this.run, retry))) {
      this.attempt++;
      await this.look();
    }
    return this;
  }

  /** A success says nothing once a later run has had the cluster. A failure stands until a retry, and while it has it. */
  private async isSpent(run: Run, retry: boolean) {
    if (run.state === 'succeeded') return (await this.link.runs.lastOf(this.cluster.name))?.id !== run.id;
    return retry && this.standing === 'failed' && (run.request.planOnly || !holdsCluster(run));
  }

  async look() {
    this.run = await this.runOf(this.attempt);
    this.standing = this.run ? await this.standingOf(this.run) : this.standingWithoutRun();
  }

  private standingWithoutRun() {
    if (!this.sent) return 'pending';
    return this.link.now() - this.sent.at > PATIENCE_MS ? 'failed' : 'running';
  }

  private async standingOf(run: Run): Promise<Standing> {
    if (!hasEnded(run)) {
      // A plan takes no lock, so no sweep comes for it.
      if (run.request.planOnly && (await this.link.isStranded(run))) return 'failed';
      return SETBACKS.includes(run.reason) ? 'failing' : 'running';
    }
    if (run.state === 'succeeded' || run.state === 'planned') return 'done';
    if (run.awaiting) return 'waiting';
    const isResumed = holdsCluster(run) && this.sent?.id === this.orderId('resume', run);
    if (isResumed || (await needsExecution(this.link.runs, run))) return 'running';
    return run.state === 'parked' && run.obeyed?.startsWith('fleet-pause-') ? 'held' : 'failed';
  }

  private orderId(verb: 'pause' | 'resume', { id, position }: Run) {
    return `fleet-${verb}-${id}-${position.leg}`;
  }

  private async send(message: Message) {
    await this.link.send(message);
    this.sent = { id: message.id, at: this.link.now() };
  }

  private async order(verb: 'pause' | 'resume', run: Run, reason: string) {
    const id = this.orderId(verb, run);
    if (this.sent?.id === id) return;
    await this.send({ id, 'detail-type': ORDERS[verb], detail: { cluster: this.cluster.name, runId: run.id, reason } });
  }

  /** A request is sent only inside a window, so that no run lies in wait to begin after another has failed. */
  get window() {
    const { request, cluster, link } = this;
    return windowAt(request.planOnly ? undefined : maintenanceFor(cluster.settings, request), link.now());
  }

  async start() {
    if (this.run) await this.order('resume', this.run, 'the rollout goes on');
    else await this.send({ id: this.idOf(this.attempt), 'detail-type': UPGRADE_REQUESTED, detail: this.request });
    this.standing = 'running';
  }

  async hold(reason: string) {
    if (this.run) await this.order('pause', this.run, reason);
  }

  /** A plan of the cluster as this upgrade left it. Its blockers include nodes that are not Ready, and red gates. */
  checkUp() {
    return new Errand(this.cluster, this.link, { ...this.request, planOnly: true }, this.run?.id);
  }

  /** In a line. */
  describe() {
    const { run, standing, window } = this;
    if (standing === 'pending')
      return window.isOpen ? 'not begun' : `not begun; its next window opens at ${window.until}`;
    if (!run) return standing === 'failed' ? 'the request started no run. Look in the dead-letter queue' : 'requested';
    if (run.request.planOnly && standing !== 'failed') return standing === 'done' ? 'still healthy' : 'being checked';
    if (standing === 'running') return `running, as ${run.id}`;
    if (standing === 'failing') return `going back: ${run.errors[0]?.split('\n')[0] ?? run.reason}`;
    return `${run.state}: ${run.outcome?.message.split('\n')[0] ?? 'its execution has stopped'}`;
  }
}
