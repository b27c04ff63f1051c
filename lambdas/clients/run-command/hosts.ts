import { secondsSince } from '../../../core/duration.ts';
import { NotYet, StepFailed } from '../../../core/run/errors.ts';
import { backupFolderOf, hasEnded, type Run } from '../../../core/run/run.ts';
import { MODES, OPERATIONS, type Operation, type ParametersOf, type ResultOf } from '../../../ssm/operations.ts';
import { logger } from '../../runtime/lambda.ts';
import type { Records } from '../store/records.ts';
import { forgetKeyOf, readOutput, sendTo } from './channel.ts';
import type { Host } from './host.ts';
import { type Outcome, watch } from './ssm.ts';

/** Time enough for delivery, for another operation to let go of the node's lock, and for a clock that is a little off. */
const EXPIRY_SECONDS = 600;
const WATCH_MS = 40_000;
/** How long an observation that was sent ahead of its step is good for. */
const FRESH_SECONDS = 4;

/** SSM gives up on a delivery only after the document's own timeout too, which is longer than any step's. */
const UNDELIVERED_SECONDS = 75;

const MOST_ERROR_CHARACTERS = 8000;
const NO_RUN = '0'.repeat(16);

const isRemembered = (operation: Operation) => OPERATIONS[operation].mode !== 'observation';

/** Runs operations on nodes for the step that a run is at. */
export class Hosts {
  constructor(
    private readonly owner: Run,
    private readonly records: Records,
    /** How long to watch an observation, and any other operation. With 0, one look is taken. */
    private readonly patience: { observeMs?: number; watchMs?: number } = {},
  ) {}

  /** A node's guard takes any command of its run for a sign of life, which a run that has ended must not give. */
  private get runId() {
    return hasEnded(this.owner) ? NO_RUN : this.owner.id;
  }

  /** The same within a step, so that a node asked twice acts once. */
  private idOf(operation: Operation, attempt = '') {
    const { leg, index } = this.owner.position;
    return [leg, index, operation, attempt].filter((part) => part !== '').join('-');
  }

  private keyOf(host: Host, operation: Operation, attempt?: string) {
    return `${this.idOf(operation, attempt)}#${host.instanceId}`;
  }

  /** Whether this step has sent the operation already, in which case the checks that lead up to it are behind it. */
  async hasSent(host: Host, operation: Operation) {
    return (await this.records.find('command', this.keyOf(host, operation))) !== undefined;
  }

  /**
   * Whether `run` would only pick the operation up. If SSM has lost it, or an earlier execution sent it, it goes again,
   * and minutes may have passed since its gate.
   */
  async isOut(host: Host, operation: Operation) {
    return (await this.sentBefore(host, operation)) !== undefined;
  }

  protected async dispatch<O extends Operation>(
    host: Host,
    operation: O,
    parameters: ParametersOf<O>,
    attempt?: string,
  ) {
    const { mode } = OPERATIONS[operation];
    const { fence } = this.owner;
    const common = {
      RUN: this.runId,
      BACK: this.owner.position.direction === 'back' ? 'true' : '',
      CALLER_KEY: '',
      OPERATION: this.idOf(operation, attempt),
      EXPIRES: String(Math.floor(Date.now() / 1000) + EXPIRY_SECONDS),
      FENCE: String(fence),
      BACKUP: backupFolderOf(this.owner),
    };
    const carried = Object.fromEntries(MODES[mode].map((name) => [name, common[name]]));
    const commandId = await sendTo(host, operation, { ...carried, ...parameters });
    logger.info('Sent a command', { operation, commandId, node: host.name });
    const sent = { at: new Date().toISOString(), commandId, operation, node: host.name, instanceId: host.instanceId };
    await Promise.all([
      !hasEnded(this.owner) && this.records.put('sent', `${sent.at}#${commandId}`, sent),
      this.keeps(operation) &&
        this.records.put('command', this.keyOf(host, operation, attempt), { commandId, fence, at: sent.at }),
    ]);
    return commandId;
  }

  protected async sentBefore(host: Host, operation: Operation, attempt?: string) {
    const earlier = await this.records.find('command', this.keyOf(host, operation, attempt));
    // One that an earlier execution sent may have been lost with it. If it ran, the node only repeats its answer.
    if (earlier?.fence !== this.owner.fence || earlier.isLost) return undefined;
    return isRemembered(operation) || secondsSince(earlier.at ?? '') < FRESH_SECONDS ? earlier : undefined;
  }

  protected keeps(operation: Operation) {
    return isRemembered(operation);
  }

  /**
   * Runs an operation, or picks up the one that this step sent earlier. Throws NotYet while there is no answer.
   * An operation that a step needs more than once takes a new `attempt` each time.
   */
  async run<O extends Operation>(
    host: Host,
    operation: O,
    parameters: ParametersOf<O>,
    attempt?: string,
  ): Promise<ResultOf<O>> {
    const dispatch = () => this.dispatch(host, operation, parameters, attempt);
    const remembered = isRemembered(operation);
    const earlier = await this.sentBefore(host, operation, attempt);
    const commandId = earlier?.commandId ?? (await dispatch());
    const seen = await watch(
      host.instanceId,
      commandId,
      Date.now() + ((remembered ? this.patience.watchMs : this.patience.observeMs) ?? WATCH_MS),
      !earlier,
    );
    const isUndelivered =
      seen.state === 'running' && seen.isDelivered === false && secondsSince(earlier?.at ?? '') > UNDELIVERED_SECONDS;
    const outcome: Outcome = isUndelivered ? { state: 'lost', status: 'Pending' } : seen;
    switch (outcome.state) {
      case 'succeeded': {
        const answer = await readOutput(host, outcome.output, this.runId);
        try {
          return OPERATIONS[operation].result.parse(JSON.parse(answer)) as ResultOf<O>;
        } catch {
          // The parser's own words would quote the answer, which may hold a secret.
          throw new StepFailed(
            `${operation} gave an answer on ${host.name} that is not whole. Look at its command in Run Command's history.`,
          );
        }
      }
      case 'failed': {
        const error = (await readOutput(host, outcome.error, this.runId)).trim();
        throw new StepFailed(
          `${operation} failed on ${host.name}: ${error.slice(-MOST_ERROR_CHARACTERS) || 'It gave no reason.'}`,
        );
      }
      case 'wrong-key':
        forgetKeyOf(host);
        await dispatch();
        throw new NotYet(`${host.name} has a new key since its reboot, so ${operation} was sent again`);
      case 'lost':
        if (remembered) {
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

/** Sends operations and waits for none. The step that they are sent for picks them up, as if it had sent them itself. */
export class HostsAhead extends Hosts {
  protected override keeps() {
    return true;
  }

  override async run<O extends Operation>(host: Host, operation: O, parameters: ParametersOf<O>): Promise<never> {
    if (!(await this.sentBefore(host, operation))) await this.dispatch(host, operation, parameters);
    throw new NotYet(`${operation} is on its way to ${host.name}`);
  }
}
