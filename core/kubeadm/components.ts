import * as z from 'zod';
import { StepFailed } from '../run/errors.ts';

/** The control-plane components that share the Kubernetes version. */
export const KUBERNETES_COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;

export const COMPONENTS = ['etcd', ...KUBERNETES_COMPONENTS] as const;
export const Component = z.enum(COMPONENTS);
export type Component = z.infer<typeof Component>;

/** The controllers use the API server on their own node, and exit when it has been down for some seconds. */
export const CONTROLLERS: Component[] = ['kube-controller-manager', 'kube-scheduler'];

/** The label of the DaemonSet pods that only pull images. */
export const PULLER_LABEL = 'replank/puller';

export const ADDONS = ['kube-proxy', 'coredns'] as const;
export const Addon = z.enum(ADDONS);
export type Addon = z.infer<typeof Addon>;

/** The API objects that are written together: kubeadm's ConfigMap with its RBAC, and those of each add-on. */
export const ObjectGroup = z.enum(['configuration', ...ADDONS]);
export type ObjectGroup = z.infer<typeof ObjectGroup>;

export const byComponent = <T>(value: (component: Component) => T) =>
  Object.fromEntries(COMPONENTS.map((component) => [component, value(component)])) as Record<Component, T>;

/** A value for each component on a node. `etcd` is absent if etcd is external. */
export type PerComponent<T> = Record<(typeof KUBERNETES_COMPONENTS)[number], T> & { etcd?: T };

export const PerComponent = <T extends z.ZodType>(each: T) =>
  z.object({ etcd: each.optional(), 'kube-apiserver': each, 'kube-controller-manager': each, 'kube-scheduler': each });

export const entriesOf = <T>(values: PerComponent<T>) =>
  COMPONENTS.flatMap((component) => (values[component] === undefined ? [] : [[component, values[component]] as const]));

export const componentsIn = (values: PerComponent<unknown>) => entriesOf(values).map(([component]) => component);

export const mapComponents = <T, R>(values: PerComponent<T>, map: (value: T, component: Component) => R) =>
  Object.fromEntries(
    entriesOf(values).map(([component, value]) => [component, map(value, component)]),
  ) as PerComponent<R>;

export function entryOf<T>(values: PerComponent<T>, component: Component): T {
  const value = values[component];
  if (value === undefined) throw new StepFailed(`${component} is external, so replank cannot change it.`);
  return value;
}
