import { z } from 'zod';

export const COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;
export const Component = z.enum(COMPONENTS);
export type Component = z.infer<typeof Component>;

/** They talk to the API server on their own node, and exit when it has been gone for some seconds. */
export const CONTROLLERS: Component[] = ['kube-controller-manager', 'kube-scheduler'];

export const ADDONS = ['kube-proxy', 'coredns'] as const;
export const Addon = z.enum(ADDONS);
export type Addon = z.infer<typeof Addon>;

export const byComponent = <T>(value: (component: Component) => T) =>
  Object.fromEntries(COMPONENTS.map((component) => [component, value(component)])) as Record<Component, T>;
