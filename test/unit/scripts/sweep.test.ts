import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { OPERATIONS } from '../../../ssm/operations.ts';
import { CASES } from './cases.ts';
import { BACKUP, type Command, STATE, withParameters } from './commands.ts';
import { DATABASE } from './initial-files.ts';
import { killAtEach, SWEEPS_ALL, sampleOf } from './kill-points.ts';
import { backupsOf, databasesOf, filesOf } from './node-state.ts';
import { IS_LINUX, TemporaryNode } from './temporary-node.ts';

const SAMPLE_SIZE = 2;
const REPLANK_FILES = /^\/var\/lib\/replank\/|^\/run\/replank-guard$/;
const BOOKKEEPING = /^mkdir |^rm -f \/run\/replank\/|\/fence(\.draft)?$|\/heard-from-\w+$/;

const named = CASES.map((each) => [[each.operation, each.variant].join(' ').trim(), each] as const);

describe.runIf(IS_LINUX).each(named)('%s', (name, each) => {
  const { operation, prepare, outcome, rollbackCommands, mayDiffer = [], refusal } = each;
  const { mode } = OPERATIONS[operation];
  let node: TemporaryNode;
  let command: Command;
  let undisturbed: ReturnType<TemporaryNode['send']>;
  let toStart: () => void;
  let toEnd: () => void;

  beforeAll(() => {
    node = new TemporaryNode();
    command = prepare(node);
    toStart = node.checkpoint();
    undisturbed = node.send(command);
    toEnd = node.checkpoint();
  });
  afterAll(() => node.remove());

  it('does its work when undisturbed', () => {
    toEnd();
    expect(undisturbed).toMatchObject({ exitCode: 0, stderr: '' });
    OPERATIONS[operation].result.parse(JSON.parse(undisturbed.stdout));
    for (const [path, wanted] of Object.entries(outcome))
      expect(node.read(path), path).toEqual(wanted instanceof RegExp ? expect.stringMatching(wanted) : wanted);
  });

  if (mode !== 'observation') {
    it('only repeats its stored answer when delivered twice', () => {
      toEnd();
      const files = filesOf(node);
      const { exitCode, stdout, operations } = node.send(command);
      expect({ exitCode, stdout }).toEqual({ exitCode: 0, stdout: undisturbed.stdout });
      expect(operations.filter((each) => !BOOKKEEPING.test(each))).toEqual([]);
      expect(filesOf(node)).toEqual(files);
    });

    it('changes nothing once it has expired', () => {
      toStart();
      expectRefusal(withParameters(command, { EXPIRES: '1000000000' }), 'expired');
    });
  }

  if (mode === 'change' || mode === 'backup') {
    it('changes nothing once it is fenced off', () => {
      toStart();
      node.write(`${STATE}/fence`, '11\n');
      expectRefusal(command, 'fencing number 10 and the node is at 11');
    });

    it('overwrites no backup when it is sent again under a new operation id', () => {
      toEnd();
      const backups = backupsOf(node);
      node.run(withParameters(command, { OPERATION: 'anew' }));
      expect(backupsOf(node)).toEqual(backups);
    });
  }

  function expectRefusal(late: Command, reason: string) {
    const files = filesOf(node);
    expect(node.send(late)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(reason) });
    expect(filesOf(node)).toEqual(files);
  }

  it(`killed anywhere, can be run again${rollbackCommands ? ' or rolled back' : ''}`, { timeout: 1_200_000 }, () => {
    toEnd();
    const finished = filesOf(node, ...mayDiffer);
    toStart();
    const original = filesOf(node, REPLANK_FILES, ...mayDiffer);
    const [data, earlierBackups] = [node.read(DATABASE), backupsOf(node)];
    let refusals = 0;

    const expectNothingLost = (backups: object) => {
      expect(backupsOf(node)).toMatchObject(backups);
      expect(databasesOf(node)).toContain(data);
      if (!node.lacksManifest('etcd')) expect(node.read(DATABASE), 'the data that etcd starts on').toBeDefined();
    };
    const losingNothing = (followUp: () => void) => () => {
      expectNothingLost(earlierBackups);
      const backups = backupsOf(node);
      followUp();
      expectNothingLost(backups);
    };
    const runAgain = () => {
      const mayRefuse = refusal && filesOf(node)[`${BACKUP}/proof`]?.endsWith('broken');
      const { exitCode, stderr } = node.send(command);
      if (mayRefuse && stderr.includes(refusal)) {
        refusals++;
        expect({ exitCode, data: node.read(DATABASE) }).toEqual({ exitCode: 1, data });
      } else {
        expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });
        expect(filesOf(node, ...mayDiffer)).toEqual(finished);
      }
    };
    const rollBack = () => {
      node.run(...(rollbackCommands ?? []));
      expect(filesOf(node, REPLANK_FILES, ...mayDiffer)).toEqual(original);
    };

    const points = sampleOf(undisturbed.operations.length, SAMPLE_SIZE);
    killAtEach(node, command, points, (rollbackCommands ? [runAgain, rollBack] : [runAgain]).map(losingNothing));
    if (SWEEPS_ALL) console.info(`${name}: ${points.length} kill points, ${refusals} refusals`);
  });
});
