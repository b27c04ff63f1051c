/** The commands that start a rehearsal's sandboxes. The plan sends the first ones, which run while it ends and images are pulled. */

import { onEachNode } from '../../core/await-all.ts';
import { digestOfValue } from '../../core/kubeadm/manifest.ts';
import type { Rehearsal, RehearsedNode } from '../../core/rehearsal/rehearsal.ts';
import { ERRORS, ignoring, onStepFailed } from '../../core/run/errors.ts';
import { encodeList } from '../../ssm/operations.ts';
import { type Hosts, SendAheadHosts } from '../clients/run-command/hosts.ts';
import type { StepContext } from '../runtime/step.ts';

/** A plan that is polled again may come to other programs, so the command's name includes a digest of its parameters. */
export function runSandbox(hosts: Hosts, node: RehearsedNode, name: string, words: string[], withData: boolean) {
  const parameters = { CRI_SOCKET: node.criSocket, WORDS: encodeList(words), WITH_DATA: withData ? 'true' : '' };
  return hosts.run(node, 'rehearse', parameters, `${name}-${digestOfValue(parameters).slice(0, 12)}`);
}

/** A command that cannot be sent is no fault of the plan's. The rehearsal's own step tries again, and says what it could not check. */
export async function startSandboxes({ run, records }: StepContext, { withData, others }: Rehearsal) {
  const hosts = new SendAheadHosts(run, records);
  await onEachNode([withData, ...others], (node) =>
    runSandbox(hosts, node, 'target', node.target.words, node === withData)
      .catch(ignoring(ERRORS.notYet))
      .catch(onStepFailed(String)),
  );
}
