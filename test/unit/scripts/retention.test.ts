import { describe, expect, it } from 'vitest';
import { BACKUP, type Command, clean, NEXT_BACKUP, prepull, RUN, STATE, withParameters } from './commands.ts';
import { IS_LINUX, onNode } from './temporary-node.ts';

const foldersOf = (run: string) => [
  `${STATE}/backups/20250101T000000Z-${run}`,
  `${STATE}/staging/${run}`,
  `${STATE}/results/${run}`,
];
const EXPIRED = foldersOf('aaaaaaaaaaaaaaaa');
const RECENT = foldersOf('bbbbbbbbbbbbbbbb');
const OLD_BUT_IN_USE = [BACKUP, NEXT_BACKUP, `${STATE}/results/${RUN}`, `${STATE}/placed`];

const removedBy = (command: Command) =>
  onNode((node) => {
    const folders = [...EXPIRED, ...RECENT, ...OLD_BUT_IN_USE];
    for (const folder of folders) {
      node.write(`${folder}/file`, '');
      node.age(folder, (RECENT.includes(folder) ? 29 : 31) * 86_400);
    }
    node.run(command);
    return folders.filter((folder) => node.read(`${folder}/file`) === undefined);
  });

describe.runIf(IS_LINUX).each([
  ['clean', clean],
  ['prepull', prepull],
])('retention in %s', (_, keeping) => {
  it("removes only other runs' folders that are older than KEEP_DAYS", () =>
    expect(removedBy(keeping('30'))).toEqual(EXPIRED));

  it('removes nothing when KEEP_DAYS is empty', () => expect(removedBy(keeping(''))).toEqual([]));
});

it.runIf(IS_LINUX)("clean with REMOVE_BACKUP removes the run's own backup and results, and no other run's", () =>
  expect(removedBy(withParameters(clean(), { REMOVE_BACKUP: 'true' }))).toEqual([BACKUP, `${STATE}/results/${RUN}`]),
);
