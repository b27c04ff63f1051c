import { secondsSince } from '../../../core/duration.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import type { RecordOf } from '../../../core/run/records.ts';
import { backupFolderOf, hasEnded, type Run } from '../../../core/run/run.ts';
import { MODES, OPERATIONS, type Operation, type ParametersOf, type ResultOf } from '../../../ssm/operations.ts';
import { logger } from '../../runtime/lambda.ts';
import type { Records } from '../store/records.ts';
import { forgetKeyOf, readOutput, sendTo } from './channel.ts';
import type { Host } from './host.ts';
import { UNDELIVERED_SECONDS, watch } from './ssm.ts';

/** How long a command stays valid. This covers delivery, a wait for the node's lock, and some clock skew. */
const EXPIRY_SECONDS = 600;
const WATCH_MS = 40_000;
/**
 * A command that is still pending after this long is sent again, which is safe because a node performs an operation only once.
 * The second command gets the whole delivery timeout, in case SSM is only slow.
 */
const FIRST_DELIVERY_SECONDS = 15;
/**
 * How long the result of a read-only command stays usable, if the command was sent ahead of its step. Redirecting traffic stops
 * nothing, and its checks are all made again before the API server stops.
 */
const freshSecondsFor = ({ position }: Run) => (position.step.kind === 'leave-balancer' ? 10 : 4);

const MAX_ERROR_CHARACTERS = 8000;
const NO_RUN = '0'.repeat(16);

/** A node stores the result of every operation that is not read-only, and returns that result to a repeated command. */
const storesResult = (operation: Operation) => OPERATIONS[operation].mode !== 'observation';

/** Runs operations on nodes, through Run Command, for a run's current step. */
export class Hosts {
  constructor(
    private readonly owner: Run,
    private readonly records: Records,
    /** How long to poll a read-only operation (`observeMs`), and any other (`watchMs`). With 0, SSM is polled at most once. */
    private readonly polling: { observeMs?: number; watchMs?: number } = {},
  ) {}

  /** A node's watchdog takes any command with the run's id as a heartbeat, which an ended run must not send. */
  private get runId() {
    return hasEnded(this.owner) ? NO_RUN : this.owner.id;
  }

  /** An operation's id stays the same within a step, so a node that gets the operation twice performs it once. */
  protected idOf(operation: Operation, attempt = '', index = this.owner.position.index) {
    return [this.owner.position.leg, index, operation, attempt].filter((part) => part !== '').join('-');
  }

  protected idOnNode(operation: Operation, attempt?: string) {
    return this.idOf(operation, attempt);
  }

  private keyOf(host: Host, operation: Operation, attempt?: string) {
    return `${this.idOf(operation, attempt)}#${host.instanceId}`;
  }

  /** Whether this step has already sent the operation, in which case the checks that precede it have passed. */
  async hasSent(host: Host, operation: Operation) {
    return (await this.lastCommand(host, operation)) !== undefined;
  }

  /**
   * Whether `run` would only collect the result of a command that is already sent. If SSM lost the command, or an
   * earlier execution sent it, `run` sends it again, possibly minutes after the checks that preceded it.
   */
  async isInFlight(host: Host, operation: Operation) {
    return this.isCollectable(operation, await this.lastCommand(host, operation));
  }

  protected async dispatch<O extends Operation>(
    host: Host,
    operation: O,
    parameters: ParametersOf<O>,
    attempt?: string,
    isRepeat?: boolean,
  ) {
    const { mode } = OPERATIONS[operation];
    const { fence } = this.owner;
    const common = {
      RUN: this.runId,
      BACK: this.owner.position.direction === 'back' ? 'true' : '',
      CALLER_KEY: '',
      OPERATION: this.idOnNode(operation, attempt),
      EXPIRES: String(Math.floor(Date.now() / 1000) + EXPIRY_SECONDS),
      FENCE: String(fence),
      BACKUP: backupFolderOf(this.owner),
    };
    const ofMode = Object.fromEntries(MODES[mode].map((name) => [name, common[name]]));
    const commandId = await sendTo(host, operation, { RUN: this.runId, ...ofMode, ...parameters });
    logger.info('Sent a command', { operation, commandId, node: host.name });
    const sent = { at: new Date().toISOString(), commandId, operation, node: host.name, instanceId: host.instanceId };
    await Promise.all([
      !hasEnded(this.owner) && this.records.put('sent', `${sent.at}#${commandId}`, sent),
      this.savesCommandId(operation) &&
        this.records.put('command', this.keyOf(host, operation, attempt), { commandId, fence, at: sent.at, isRepeat }),
    ]);
    return commandId;
  }

  protected lastCommand(host: Host, operation: Operation, attempt?: string) {
    return this.records.find('command', this.keyOf(host, operation, attempt));
  }

  protected isCollectable(operation: Operation, command?: RecordOf<'command'>) {
    // A command that an earlier execution sent may have been lost, so it is sent again. If the command did run, the
    // node only repeats its stored answer.
    if (command?.fence !== this.owner.fence || command.isLost) return false;
    const isFresh = command.at !== undefined && secondsSince(command.at) < freshSecondsFor(this.owner);
    return storesResult(operation) || isFresh;
  }

  protected savesCommandId(operation: Operation) {
    return storesResult(operation);
  }

  /**
   * Runs an operation, or collects the result if this step has already sent it. Throws NotYet until the node answers. A
   * step that needs the same operation more than once passes a new `attempt` each time.
   */
  async run<O extends Operation>(
    host: Host,
    operation: O,
    parameters: ParametersOf<O>,
    attempt?: string,
  ): Promise<ResultOf<O>> {
    const last = await this.lastCommand(host, operation, attempt);
    const isRepeat = last?.isLost ?? last?.isRepeat;
    const dispatch = () => this.dispatch(host, operation, parameters, attempt, isRepeat);
    const isResultStored = storesResult(operation);
    const earlier = this.isCollectable(operation, last) ? last : undefined;
    const commandId = earlier?.commandId ?? (await dispatch());
    const watchMs = (isResultStored ? this.polling.watchMs : this.polling.observeMs) ?? WATCH_MS;
    const sentAt = earlier?.at ? Date.parse(earlier.at) : Date.now();
    // A read-only command is sent afresh by the next poll in any case.
    const deliverBy = isResultStored
      ? sentAt + (isRepeat ? UNDELIVERED_SECONDS : FIRST_DELIVERY_SECONDS) * 1000
      : undefined;
    const outcome = await watch(host.instanceId, commandId, Date.now() + watchMs, !earlier, deliverBy);
    switch (outcome.state) {
      case 'succeeded': {
        const answer = await readOutput(host, outcome.output, this.runId);
        try {
          return OPERATIONS[operation].result.parse(JSON.parse(answer)) as ResultOf<O>;
        } catch {
          // The parser's error would quote the answer, which may contain a secret.
          throw new StepFailed(
            `${operation} returned an incomplete or malformed answer on ${host.name}. Look at its command in Run Command's history.`,
          );
        }
      }
      case 'failed': {
        const error = (await readOutput(host, outcome.error, this.runId)).trim();
        throw new StepFailed(
          `${operation} failed on ${host.name}: ${error.slice(-MAX_ERROR_CHARACTERS) || 'The script gave no reason.'}`,
        );
      }
      case 'wrong-key':
        forgetKeyOf(host);
        if (isResultStored) await dispatch();
        throw new NotYet(`${host.name} has a new key since its reboot, so ${operation} is sent again`);
      case 'lost':
        if (isResultStored) {
          const lost = { commandId, fence: this.owner.fence, isLost: true };
          await this.records.put('command', this.keyOf(host, operation, attempt), lost);
        }
        throw new NotYet(`SSM reported "${outcome.status}" for ${operation} on ${host.name}`);
      case 'deferred':
        await dispatch();
        throw new NotYet(`${operation} came too early on ${host.name}, and was sent again`);
      case 'running':
        throw new NotYet(`${operation} is still running on ${host.name}`);
    }
  }
}

/** Sends a later step's operations without waiting. That step collects the results as if it had sent them itself. */
export class SendAheadHosts extends Hosts {
  protected override savesCommandId() {
    return true;
  }

  override async run<O extends Operation>(
    host: Host,
    operation: O,
    parameters: ParametersOf<O>,
    attempt?: string,
  ): Promise<never> {
    if (!this.isCollectable(operation, await this.lastCommand(host, operation, attempt)))
      await this.dispatch(host, operation, parameters, attempt);
    throw new NotYet(`${operation} is on its way to ${host.name}`);
  }
}

/**
 * Sends an earlier step's operations again. The node waits for the first command to end and repeats its answer, encrypted for this
 * function. If that command failed or was never sent, the node performs the operation now.
 */
export class RepeatingHosts extends Hosts {
  constructor(
    owner: Run,
    records: Records,
    private readonly earlierIndex: number,
  ) {
    super(owner, records);
  }

  protected override idOnNode(operation: Operation, attempt?: string) {
    return this.idOf(operation, attempt, this.earlierIndex);
  }
}
