import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { STATE } from './layout.ts';
import { machine } from './node/machine.ts';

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
