import * as z from 'zod';
import { StepFailed } from '../run/errors.ts';

/** The components that have Kubernetes' own version. */
export const KUBERNETES = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;

export const COMPONENTS = ['etcd', ...KUBERNETES] as const;
export const Component = z.enum(COMPONENTS);
export type Component = z.infer<typeof Component>;

/** They talk to the API server on their own node, and exit when it has been gone for some seconds. */
export const CONTROLLERS: Component[] = ['kube-controller-manager', 'kube-scheduler'];

/** A label on the pods of start-pullers.sh. */
export const PULLER = 'replank/puller';

export const ADDONS = ['kube-proxy', 'coredns'] as const;
export const Addon = z.enum(ADDONS);
export type Addon = z.infer<typeof Addon>;

/** The API objects that are written together: kubeadm's ConfigMap with its RBAC, and those of each add-on. */
export const ObjectGroup = z.enum(['configuration', ...ADDONS]);
export type ObjectGroup = z.infer<typeof ObjectGroup>;

export const byComponent = <T>(value: (component: Component) => T) =>
  Object.fromEntries(COMPONENTS.map((component) => [component, value(component)])) as Record<Component, T>;

/** Something for each component that a node has. Where etcd is external, it has none. */
export type PerComponent<T> = Record<(typeof KUBERNETES)[number], T> & { etcd?: T };

export const PerComponent = <T extends z.ZodType>(each: T) =>
  z.object({ etcd: each.optional(), 'kube-apiserver': each, 'kube-controller-manager': each, 'kube-scheduler': each });

export const entriesOf = <T>(some: PerComponent<T>) =>
  COMPONENTS.flatMap((component) => (some[component] === undefined ? [] : [[component, some[component]] as const]));

export const componentsIn = (some: PerComponent<unknown>) => entriesOf(some).map(([component]) => component);

export const mapComponents = <T, R>(some: PerComponent<T>, map: (value: T, component: Component) => R) =>
  Object.fromEntries(
    entriesOf(some).map(([component, value]) => [component, map(value, component)]),
  ) as PerComponent<R>;

export function entryOf<T>(some: PerComponent<T>, component: Component): T {
  const value = some[component];
  if (value === undefined) throw new StepFailed(`${component} is external, and not replank's to change.`);
  return value;
}
