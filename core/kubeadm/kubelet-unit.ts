import { basename } from 'node:path/posix';
import { partition } from 'es-toolkit';
import type { ReportedHostFacts } from '../run/host-facts.ts';
import { flagsIn } from './flags.ts';

const wordsIn = (text: string) =>
  (text.match(/("[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2'));

const assignmentsIn = (lines: string[]) =>
  lines.flatMap((line) => {
    const [, key, value = ''] = /^\s*(\w+)\s*=\s*(.*?)\s*$/.exec(line) ?? [];
    return key ? [{ key, value }] : [];
  });

/** The unit file, and then its drop-ins by name. Of two drop-ins with the same name, the later folder's wins. */
function inOrder(units: ReportedHostFacts['units']) {
  const [dropIns, unitFiles] = partition(Object.keys(units), (path) => path.endsWith('.conf'));
  const byName = new Map(dropIns.map((path) => [basename(path), path]));
  return [...unitFiles, ...[...byName.keys()].sort().flatMap((name) => byName.get(name) ?? [])];
}

/** The flags that systemd would start the kubelet with, each with the file that it comes from. */
export function kubeletFlags({ units, environments }: Pick<ReportedHostFacts, 'units' | 'environments'>) {
  let command = { file: '', value: '' };
  let variableFiles: string[] = [];
  const variables = new Map<string, typeof command>();
  for (const file of inOrder(units)) {
    for (const { key, value } of assignmentsIn(units[file]?.split('\n') ?? [])) {
      if (key === 'ExecStart') command = { file, value };
      if (key === 'EnvironmentFile') variableFiles = value ? [...variableFiles, value.replace(/^-/, '')] : [];
      if (key === 'Environment')
        for (const each of assignmentsIn(wordsIn(value))) variables.set(each.key, { file, value: each.value });
    }
  }
  for (const file of variableFiles) {
    for (const { key, value } of assignmentsIn(environments[file]?.split('\n') ?? [])) {
      variables.set(key, { file, value: value.replace(/^(["'])(.*)\1$/, '$2') });
    }
  }
  const words = wordsIn(command.value);
  const used = words.flatMap((word) => variables.get(/^\$\{?(\w+)\}?$/.exec(word)?.[1] ?? '') ?? []);
  return (
    [{ file: command.file, words }, ...used.map(({ file, value }) => ({ file, words: wordsIn(value) }))]
      .flatMap(({ file, words: fileWords }) =>
        flagsIn(fileWords.map((word) => (word.startsWith('$') ? '-' : word))).map((flag) => ({ file, flag })),
      )
      // A value with an unexpanded variable or systemd specifier cannot be tested against the kubelet.
      .filter(({ flag: [, value] }) => !/\$\{?\w|%[a-zA-Z]/.test(value))
  );
}
