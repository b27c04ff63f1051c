import { hostOf, patchesOf } from '../../core/kubeadm/kubeadm-config.ts';
import { maskText } from '../../core/policy/masking.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import { hopVersionOf } from '../../core/run/run.ts';
import type { Host } from '../clients/run-command/host.ts';
import type { Scene } from './nodes-snapshot.ts';

/**
 * Has a control-plane node make a token that lasts for minutes, sealed to a key that only the new node has, and runs
 * kubeadm join there. Each operation is done once, so this can be called until it no longer throws NotYet.
 */
export async function join(
  { hosts, records, run, cluster }: Scene,
  newcomer: Host,
  { controlPlaneAddress, reverts }: { controlPlaneAddress?: string; reverts?: boolean },
) {
  const [inviter] = await records.controlPlane();
  if (!inviter) throw new StepFailed('No control-plane node is left to invite another.');
  const { endpoint, viaHostsFile, bindPort } = cluster.joining;
  const { publicKey } = await hosts.run(newcomer, 'make-key', {}).catch((error: Error) => {
    throw error.name === 'AccessDeniedException'
      ? new NotYet(`SSM has yet to see the cluster's tag on ${newcomer.name}: ${error.message}`)
      : error;
  });
  if (viaHostsFile)
    await hosts.run(newcomer, 'repoint', {
      NAME: hostOf(endpoint),
      OLD_ADDRESS: '',
      ADDRESS: inviter.addresses?.[0] ?? '',
    });
  const ADDRESS = controlPlaneAddress ?? '';
  const invitation = { PKI: cluster.certificatesDir, PUBLIC_KEY: btoa(publicKey), ADDRESS };
  const { sealed, authority } = await hosts.run(inviter, 'invite', invitation, newcomer.instanceId);
  await hosts.run(newcomer, 'join', {
    VERSION: hopVersionOf(run),
    EARLIER: reverts ? 'true' : '',
    PATCHES: patchesOf(run.settings),
    SEALED: sealed,
    AUTHORITY: authority,
    ENDPOINT: endpoint,
    ADDRESS,
    PORT: String(bindPort),
  });
}

/** What the kubelet of an instance that does not join has last said, if it can be asked. */
export const lastWordsOf = ({ hosts }: Scene, host: Host) =>
  hosts.run(host, 'read-kubelet-log', {}).then(
    ({ log }) =>
      log ? ` Its kubelet last said:\n${maskText(log)}` : ' Its kubelet has never run, so look at its user data.',
    () => ' Run Command does not reach it either, so look at its console output.',
  );
