/**
 * Reads and writes kubeadm's API objects with a node's admin.conf, so replank's own credential needs no write access.
 */

import * as z from 'zod';
import { listNames } from '../../core/api/findings.ts';
import { base64 } from '../../core/base64.ts';
import type { ObjectGroup } from '../../core/kubeadm/components.ts';
import { KUBELET_CONFIG } from '../../core/kubeadm/kubelet-change.ts';
import { digestOf } from '../../core/kubeadm/manifest.ts';
import { isMap } from '../../core/kubeadm/merging.ts';
import {
  type ApiObject,
  idOf,
  isChanged,
  KUBEADM_CONFIG,
  listOf,
  mergeIntoLive,
  ObjectChange,
  objectOfChange,
  objectsFromKubectl,
  writesFor,
} from '../../core/kubeadm/objects.ts';
import { NotYet, StepFailed } from '../../core/run/errors.ts';
import type { Host } from '../clients/run-command/host.ts';
import type { Hosts } from '../clients/run-command/hosts.ts';
import { decryptJson, encryptJson } from '../clients/store/encryption.ts';
import type { ControlPlaneContext } from '../control-plane/context.ts';
import { ofAttempt } from '../runtime/step.ts';

const Changes = z.array(ObjectChange);

export async function readObjects(hosts: Hosts, host: Host, changes: ObjectChange[]) {
  if (changes.length === 0) return [];
  const { found } = await hosts.run(host, 'read-objects', { LIST: base64(listOf(changes.map(objectOfChange))) });
  return objectsFromKubectl(found);
}

/** Applies the changes to the live objects, and returns the fields where somebody's edit conflicted with a change. */
async function write(
  { hosts, node }: ControlPlaneContext,
  group: ObjectGroup,
  changes: ObjectChange[],
  live?: ApiObject[],
) {
  const due = mergeIntoLive(changes, live ?? (await readObjects(hosts, node, changes)));
  const writes = writesFor(due);
  const { refusal } = writes
    ? await hosts.run(node, 'commit', { OBJECTS: group, PATCH: base64(writes) }, digestOf(writes).slice(0, 12))
    : { refusal: '' };
  if (!refusal) return due.flatMap(({ id, conflicts }) => conflicts.map((path) => `${id} ${path}`.trim()));
  if (writesFor(mergeIntoLive(changes, await readObjects(hosts, node, changes))) !== writes)
    throw new NotYet(`an object of ${group} changed while it was being written`);
  throw new StepFailed(`The API server refused ${refusal}`);
}

/** The manifests were rendered from the ClusterConfiguration, so a later edit to it can no longer be merged in. */
async function requireConfigurationAsPlanned({ records }: ControlPlaneContext, live: ApiObject[]) {
  const { configDigest } = await records.get('cluster');
  const { data } = live.find((each) => idOf(each) === KUBEADM_CONFIG) ?? { data: undefined };
  if (!isMap(data) || digestOf(String(data.ClusterConfiguration)) !== configDigest)
    throw new StepFailed(
      'The kubeadm-config ConfigMap was edited after the plan, and uploading the new configuration would undo that edit.',
    );
}

/** Updates a group of objects to what the target kubeadm generates. The changes are stored first, for a rollback. */
export async function upgradeObjects(context: ControlPlaneContext, group: ObjectGroup) {
  const { run, records, hosts, node } = context;
  const key = ofAttempt(run, group);
  if (await records.find('checkpoint', `${key}#written`)) return;
  const stored = await records.find('written', key);
  if (stored) await write(context, group, await decryptJson(Changes, stored));
  else {
    const generated = await decryptJson(Changes, await records.get('generated', group));
    const live = await readObjects(hosts, node, generated);
    if (group === 'configuration') await requireConfigurationAsPlanned(context, live);
    const merged = mergeIntoLive(generated, live);
    if (merged.some(({ id, conflicts }) => id === KUBELET_CONFIG && conflicts.length > 0))
      throw new StepFailed(
        "The kubelet-config ConfigMap was edited after the plan, so it cannot get the request's settings.",
      );
    const changes = merged.filter(isChanged);
    const saved = await records.putOnce('written', key, await encryptJson(changes));
    await write(context, group, await decryptJson(Changes, saved), live);
  }
  await records.put('checkpoint', `${key}#written`, {});
}

/**
 * Undoes this attempt's changes to a group of objects. Fields edited since are kept, and the returned note names them.
 */
export async function revertObjects(context: ControlPlaneContext, group: ObjectGroup) {
  const { run, records } = context;
  const key = ofAttempt(run, group);
  const reverted = `${key}#${run.position.leg}`;
  const earlier = await records.find('reverted', reverted);
  if (earlier) return earlier.note;
  const stored = await records.find('written', key);
  if (!stored) return 'no change to these objects is on record';
  const changes = (await decryptJson(Changes, stored)).map(({ from, to }) => ({ from: to, to: from }));
  const kept = await write(context, group, changes);
  const note = kept.length > 0 ? `edited since, and kept: ${listNames(kept)}` : undefined;
  await records.put('reverted', reverted, { note });
  return note;
}
