/** Kubernetes objects for tests to apply. */
import { kubectl } from '../commands.ts';
import { REGISTRY } from '../layout.ts';

export const podOf = (app: string, more = {}) => ({
  metadata: { labels: { app } },
  spec: { containers: [{ name: 'web', image: `${REGISTRY}/web:1` }], terminationGracePeriodSeconds: 0, ...more },
});
export const deployment = (name: string, replicas: number, more = {}) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name },
  spec: { replicas, selector: { matchLabels: { app: name } }, template: podOf(name, more) },
});
export const budget = (name: string, app: string, spec: object) => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name },
  spec: { selector: { matchLabels: { app } }, ...spec },
});
export const untilAvailable = () =>
  kubectl(['wait', '--for=condition=Available', 'deployments', '--all', '--timeout=120s']);

export const service = (name: string) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name },
  spec: { selector: { app: name }, ports: [{ port: 443 }] },
});

/** It fails closed, and is asked only about objects with the label of this app. */
export const webhook = (name: string, resources: string[], app: string) => ({
  name: `${name}.lab.example`,
  admissionReviewVersions: ['v1'],
  sideEffects: 'None',
  objectSelector: { matchLabels: { app } },
  clientConfig: { service: { namespace: 'default', name } },
  rules: [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE'], resources }],
});

export const webhooks = (...all: object[]) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  metadata: { name: 'policy' },
  webhooks: all,
});
