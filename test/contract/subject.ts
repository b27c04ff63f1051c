import { documentContent } from '../../cdk/documents.ts';
import type { Api } from '../../lambdas/clients/kubernetes/api.ts';
import { type Command, type ScriptResult, scriptFor } from '../../local/services/run-command.ts';
import { MODES, OPERATIONS, type Operation, type ParametersOf, type ResultOf, ssmName } from '../../ssm/operations.ts';

/**
 * A healthy cluster at v1.33.4, real or simulated: control-plane nodes cp1 to cp3, the worker w1, and on it a Deployment
 * "web" whose budget lets one pod go.
 */
export interface Subject {
  /** With replank's own credential. */
  api: Api;
  binaries: string;
  etcdImageTag: string;
  addressOf(node: string): string;
  deliver(node: string, command: Command): Promise<ScriptResult>;
  /** Lets a second pass. */
  tick(): Promise<unknown>;
  now(): number;
  /** From now on this node's `name:tag` exits at start. */
  breakImage(node: string, reference: string): void;
  collectImage(node: string, image: string): Promise<unknown>;
}

export const RUN = '0123456789abcdef';
export const BACKUP = `/var/lib/replank/backups/20260101T000000Z-${RUN}`;

/** The operations that this test file has had a node run. */
export const delivered = new Set<Operation>();

/** Runs operations by their documents, each under an id of its own unless it is given one. */
export function operator(subject: Pick<Subject, 'deliver' | 'binaries'>, prefix = 'op') {
  let count = 0;
  return async <O extends Operation>(node: string, operation: O, own: ParametersOf<O>, overrides = {}) => {
    const { mode, result } = OPERATIONS[operation];
    const common = { RUN, BACKUP, OPERATION: `${prefix}-${++count}`, FENCE: '10', EXPIRES: '9999999999', ...overrides };
    const given = { ...Object.fromEntries(MODES[mode].map((name) => [name, common[name]])), ...own };
    const parameters = Object.fromEntries(Object.entries<string>(given).map(([name, value]) => [ssmName(name), value]));
    const { exitCode, stdout, stderr } = await subject.deliver(
      node,
      scriptFor(documentContent(operation, [subject.binaries]), parameters),
    );
    delivered.add(operation);
    if (exitCode !== 0) throw new Error(stderr);
    return result.parse(JSON.parse(stdout)) as ResultOf<O>;
  };
}
