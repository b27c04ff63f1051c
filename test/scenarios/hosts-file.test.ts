import { expect, it } from 'vitest';
import { replacedControlPlane } from '../../local/simulator/shape.ts';
import { startRig } from './rig.ts';

const { agent, simulation, upgradeWith } = await startRig();

it("every node's hosts file is updated before an old control-plane node goes, a bounded number in each invocation", async () => {
  const updated = new Set<string>();
  const byInvocation = [0];
  simulation.onState(() => byInvocation.push(0));
  agent.meddle = (faithful) => (instanceId, command) => {
    if (command.source?.step === 'repoint' && command.source.parameters.OLDADDRESS) {
      updated.add(instanceId);
      byInvocation.push((byInvocation.pop() ?? 0) + 1);
    }
    return faithful(instanceId, command);
  };
  const shape = { controlPlanes: 1, workers: 70, endpointInHostsFile: true, settings: replacedControlPlane(1) };
  const { state, message } = await upgradeWith(shape, /retire-member/, ({ order }) => order('pause'));
  expect([state, updated.size], message).toEqual(['parked', 71]);
  expect(Math.max(...byInvocation)).toBeLessThanOrEqual(60);
});
