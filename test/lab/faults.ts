import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { STATE } from './layout.ts';
import { setLink } from './network.ts';
import { machine, onNode } from './node/machine.ts';

const FAULTS = `${STATE}/faults`;
export const faultFile = (address: string, reference: string) => `${FAULTS}/${address}-${reference}`;

/**
 * From now on the mirror gives this node something else for `name:version`: for an image, one that exits at start;
 * for a binary or its checksum, `content`.
 */
export function serveBroken(node: string, reference: string, content = '') {
  mkdirSync(FAULTS, { recursive: true });
  writeFileSync(faultFile(machine(node).address, reference), content);
}

export const clearFaults = () => rmSync(FAULTS, { recursive: true, force: true });

export const cutOffFile = (instanceId: string) => `${FAULTS}/cut-off-${instanceId}`;

/** Takes a node off the network, Run Command included. Returns what puts it back. */
export async function cutOff(node: string) {
  const file = cutOffFile(machine(node).instanceId);
  mkdirSync(FAULTS, { recursive: true });
  writeFileSync(file, '');
  await setLink(node, 'down');
  return async () => {
    await setLink(node, 'up');
    rmSync(file, { force: true });
  };
}

/** Removes an image under each of its names, as the kubelet's garbage collection would. */
export function collectImage(node: string, image: string) {
  const script = `ctr -n k8s.io images rm $(ctr -n k8s.io images ls | grep "$(ctr -n k8s.io images ls name=="$1" | awk 'NR == 2 { print $3 }')" | cut -d ' ' -f 1)`;
  return onNode(machine(node), ['sh', '-c', script, 'sh', image]);
}
