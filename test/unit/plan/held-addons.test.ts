import { expect, it } from 'vitest';
import type { Addon } from '../../../core/kubeadm/components.ts';
import { readAddon } from '../../../lambdas/clients/kubernetes/addons.ts';
import { checkAddons } from '../../../lambdas/plan/checks/addons.ts';
import { checking } from './findings.ts';

/** Both pods are available, and neither has the template. */
async function findingsFor(name: Addon, spec: object) {
  const selector = { matchLabels: { 'k8s-app': name === 'coredns' ? 'kube-dns' : name } };
  const status = { desiredNumberScheduled: 2, numberAvailable: 2, replicas: 2, availableReplicas: 2 };
  const api = {
    call: async () => ({ metadata: { name }, spec: { replicas: 2, selector, template: {}, ...spec }, status }),
  };
  return checking(checkAddons)({ addons: { [name]: await readAddon(api as never, name) } }).map(({ id }) => id);
}

it.each<[Addon, object]>([
  ['kube-proxy', { updateStrategy: { type: 'OnDelete' } }],
  ['coredns', { paused: true }],
])('the rollout of %s with %j is left to its operator, and not waited for', async (name, spec) => {
  expect(await findingsFor(name, spec)).toEqual([`addon-rollout-held:${name}`]);
  expect(await findingsFor(name, {})).toEqual([`addon-unhealthy:${name}`]);
});
