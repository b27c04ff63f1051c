import { expect, it } from 'vitest';
import { toleratedNotReadyWorkers } from '../../../core/policy/unavailable-workers.ts';

const nodes = (length: number, kubelet: string, down: number, isControlPlane = false) =>
  Array.from({ length }, (_, index) => ({ isControlPlane, kubelet, ready: index >= down }));

it.each([
  ['one of five', 5, 1, 0, 0, 1],
  ['two of five', 5, 2, 0, 0, 0],
  ['one of four', 4, 1, 0, 0, 0],
  ['20 of 1,000', 1000, 20, 0, 0, 20],
  ['21 of 1,000', 1000, 21, 0, 0, 0],
  ['the canary', 999, 0, 1, 1, 0],
  ['one of 49 upgraded', 951, 0, 49, 1, 0],
  ['one of 50 upgraded, and three others', 950, 3, 50, 1, 4],
])('with %s down, the right number of workers is tolerated', (_, old, oldDown, upgraded, upgradedDown, tolerated) => {
  const workers = [...nodes(old, 'v1.33.4', oldDown), ...nodes(upgraded, 'v1.34.3', upgradedDown)];
  expect(toleratedNotReadyWorkers(workers, 'v1.34.3')).toHaveLength(tolerated);
});

it('never tolerates a control-plane node', () => {
  expect(toleratedNotReadyWorkers([...nodes(3, 'v1.33.4', 1, true), ...nodes(100, 'v1.33.4', 0)], 'v1.34.3')).toEqual(
    [],
  );
});
