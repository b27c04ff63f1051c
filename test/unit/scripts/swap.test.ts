import { describe, expect, it } from 'vitest';
import { type Swap, TemporaryNode } from './temporary-node.ts';

const OLD = { manifest: 'old', credential: 'original', strays: [] };
const NEW = { manifest: 'new', credential: 'renewed', strays: [] };

function onNode<T>(test: (node: TemporaryNode) => T, mutate?: (script: string) => string) {
  const node = new TemporaryNode(mutate);
  try {
    return test(node);
  } finally {
    node.remove();
  }
}

/** Kills a swap at each of its file operations in turn, on a fresh node each time, and then calls `recover`. */
function killEverywhere(direction: Swap['direction'], recover: (node: TemporaryNode) => void) {
  for (let killAt = 1; ; killAt++) {
    const wasKilled = onNode((node) => {
      if (direction === 'RESTORE') node.swap({ direction: 'UPGRADE' });
      if (!node.swap({ direction, killAt }).wasKilled) return false;
      expect([undefined, 'old', 'new']).toContain(node.state.manifest);
      recover(node);
      expect(node.backup ?? 'old').toBe('old');
      return true;
    });
    if (!wasKilled) return expect(killAt).toBeGreaterThan(15);
  }
}

function goesThereAndBack(node: TemporaryNode) {
  node.swap({ direction: 'UPGRADE' });
  expect(node.state).toEqual(NEW);
  node.swap({ direction: 'RESTORE' });
  expect(node.state).toEqual(OLD);
}

function refusesALateSwap(node: TemporaryNode) {
  node.swap({ direction: 'RESTORE' });
  const { stderr } = node.swap({ direction: 'UPGRADE' });
  expect(node.state).toEqual(OLD);
  expect(stderr).toContain('fencing number 10 and the node is at 20');
}

// The scripts are for Linux nodes, and need its flock and setsid.
describe.runIf(process.platform === 'linux')('the swap script', () => {
  it('upgrades a component, and puts it back with its credentials', () => onNode(goesThereAndBack));

  it('refuses a command from before the rollback', () => onNode(refusesALateSwap));

  it('refuses a command that has expired', () =>
    onNode((node) => {
      expect(node.swap({ direction: 'UPGRADE', expires: 1_000_000_000 }).stderr).toContain('expired');
      expect(node.state).toEqual(OLD);
    }));

  it('only answers again when an operation is delivered twice', () =>
    onNode((node) => {
      node.swap({ direction: 'UPGRADE' });
      node.swap({ direction: 'RESTORE', fence: 10 });
      expect(node.swap({ direction: 'UPGRADE' }).exitCode).toBe(0);
      expect(node.state).toEqual(OLD);
    }));

  it.each([
    ['UPGRADE', NEW],
    ['RESTORE', OLD],
  ] as const)('killed anywhere in %s, finishes when it is run again', (direction, wanted) =>
    killEverywhere(direction, (node) => {
      expect(node.swap({ direction }).exitCode).toBe(0);
      expect(node.state).toEqual(wanted);
    }),
  );

  it('killed anywhere in an upgrade, can be rolled back', () =>
    killEverywhere('UPGRADE', (node) => {
      expect(node.swap({ direction: 'RESTORE' }).exitCode).toBe(0);
      expect(node.state).toEqual(OLD);
    }));

  it('killed anywhere and never heard from again, is left with a manifest and a credential that go together', () =>
    killEverywhere('UPGRADE', (node) => {
      const wasWithheld = node.state.manifest === undefined;
      node.silence(60);
      expect(node.state.manifest === undefined).toBe(wasWithheld);
      node.silence(130);
      expect([OLD, NEW]).toContainEqual(node.state);
      if (wasWithheld) expect(node.swap({ direction: 'UPGRADE' }).stderr).toContain('the node is at 11');
    }));

  it.each([
    ['write-once backups', '[[ ! -e $BACKUP/manifests/$1.yaml ]] || return 0', goesThereAndBack],
    ['fencing', '((FENCE >= $(current_fence)))', refusesALateSwap],
  ])('would fail these tests without %s', (_, line, test) => {
    expect(() => onNode(test, (script) => script.replace(line, 'true'))).toThrow(/to deeply equal/);
  });
});
