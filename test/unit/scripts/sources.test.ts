/** A missing `source` line would otherwise show only when the script runs, as root on a node. */
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';

const FOLDER = 'ssm/scripts';
const FILES = readdirSync(FOLDER, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.sh'));
const LIBRARIES = FILES.filter((file) => file.startsWith('lib/'));

/** Names that a file may use without sourcing the library that defines them. */
const SUPPLIED: Record<string, string[]> = {
  // Every document ends with lib/answering.sh.
  'lib/protocol.sh': ['ANSWER'],
  // Each script chooses how etcd is reached.
  'lib/etcd-member-status.sh': ['etcd_request'],
  // KNOWN is a parameter of these documents.
  'read-manifests.sh': ['KNOWN'],
  'upgrade-kubelet.sh': ['KNOWN'],
};

const codeOf = (file: string) => readFileSync(`${FOLDER}/${file}`, 'utf8').replace(/^ *#.*\n/gm, '');
const sourcesOf = (file: string): string[] => codeOf(file).match(/(?<=^source )\S+$/gm) ?? [];

function dependenciesOf(file: string, chain: string[] = []): string[] {
  if (chain.includes(file)) throw new Error(`These files source each other: ${[...chain, file].join(' -> ')}`);
  return sourcesOf(file).flatMap((library) => [library, ...dependenciesOf(library, [...chain, file])]);
}

/** A file's functions and top-level variables. */
const namesIn = (file: string): string[] => codeOf(file).match(/^\w+(?=\(\) )|(?<=^|^\w+=.* )\w+(?==)/gm) ?? [];

/** A plain word, such as `lock` or `kubeadm`, also occurs in messages and arguments, so it counts only as a command. */
function uses(code: string, name: string) {
  const asCommand = String.raw`(^\s*|[(){|&;!] *|\b(if|elif|then|else|do|while|until|quietly) )${name}([ );]|$)`;
  return new RegExp(/^[a-z]+$/.test(name) ? asCommand : String.raw`\b${name}\b`, 'm').test(code);
}

describe.each(FILES)('%s', (file) => {
  const code = codeOf(file);
  const ignored = [...namesIn(file), ...(SUPPLIED[file] ?? [])];
  const usedFrom = (library: string) => namesIn(library).filter((name) => !ignored.includes(name) && uses(code, name));

  it('sources, directly or not, the library of every function and variable that it uses', () => {
    const available = dependenciesOf(file).flatMap(namesIn);
    expect(LIBRARIES.flatMap(usedFrom).filter((name) => !available.includes(name))).toEqual([]);
  });

  it('sources no library that it does not use itself', () => {
    const libraries = sourcesOf(file);
    // lib/protocol.sh sets the shell's options and PATH, so every script starts with it.
    if (!LIBRARIES.includes(file)) expect(libraries.shift()).toBe('lib/protocol.sh');
    expect(libraries.filter((library) => usedFrom(library).length === 0)).toEqual([]);
  });
});
