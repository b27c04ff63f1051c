/** Changes to kubeadm's ClusterConfiguration. They keep its API version and every field that they do not name. */

import * as z from 'zod';
import type { ConfigurationChange, Volume } from '../api/configuration-change.ts';
import { StepFailed } from '../run/errors.ts';
import { COMPONENTS, type Component } from './components.ts';
import type { Flag } from './flags.ts';
import { type ClusterConfiguration, isV1beta3 } from './kubeadm-config.ts';

const SECTIONS = {
  etcd: 'etcd',
  'kube-apiserver': 'apiServer',
  'kube-controller-manager': 'controllerManager',
  'kube-scheduler': 'scheduler',
} as const satisfies Record<Component, keyof ConfigurationChange>;

/** In each map, null removes an entry. */
export interface SectionChange {
  extraArgs?: Record<string, string | string[] | null>;
  extraVolumes?: Record<string, Volume | null>;
  extraEnvs?: Record<string, object>;
  certSANs?: string[];
  imageRepository?: string;
}

const Named = z.array(z.looseObject({ name: z.string() })).nullish();

function withEntries<T>(
  list: unknown,
  changes: Record<string, T | null> | undefined,
  entriesOf: (value: T) => object[],
) {
  if (!changes) return list;
  const old = Named.parse(list) ?? [];
  const entries = [
    ...old.filter(({ name }) => !Object.hasOwn(changes, name)),
    ...Object.entries(changes).flatMap(([name, value]) =>
      value === null ? [] : entriesOf(value).map((entry) => ({ name, ...entry })),
    ),
  ];
  // If the entries are unchanged, the list keeps its original order.
  const sorted = (items: object[]) =>
    JSON.stringify(items.map((each) => JSON.stringify(Object.entries(each).sort())).sort());
  return sorted(entries) === sorted(old) ? list : entries;
}

function withMap(map: unknown, changes: SectionChange['extraArgs']) {
  if (!changes) return map;
  const entries = Object.entries({ ...(map as object), ...changes }).flatMap(([name, value]) => {
    const values = [value ?? []].flat();
    if (values.length > 1) {
      throw new StepFailed(
        `kubeadm-config is in v1beta3, which cannot repeat --${name}. Upgrade first, which moves it to v1beta4.`,
      );
    }
    return values.map((each) => [name, each]);
  });
  return entries.length === 0 && !map ? map : Object.fromEntries(entries);
}

const sectionOf = (configuration: ClusterConfiguration, component: Component): Record<string, unknown> =>
  (component === 'etcd' ? configuration.etcd.local : configuration[SECTIONS[component]]) ?? {};

export function extraArgsOf(configuration: ClusterConfiguration, component: Component): Flag[] {
  const { extraArgs } = sectionOf(configuration, component);
  return isV1beta3(configuration)
    ? Object.entries(extraArgs ?? {}).map(([name, value]) => [name, String(value)])
    : (Named.parse(extraArgs) ?? []).map(({ name, value = '' }) => [name, String(value)]);
}

export function withSection(
  configuration: ClusterConfiguration,
  component: Component,
  change: SectionChange,
): ClusterConfiguration {
  const key = SECTIONS[component];
  if (key === 'etcd' && configuration.etcd.external)
    throw new StepFailed('etcd is external, so the request cannot configure it.');
  const old = sectionOf(configuration, component);
  const { extraArgs, extraVolumes, extraEnvs, ...whole } = change;
  const section = {
    ...old,
    ...whole,
    extraArgs: isV1beta3(configuration)
      ? withMap(old.extraArgs, extraArgs)
      : withEntries(old.extraArgs, extraArgs, (values) => [values].flat().map((value) => ({ value }))),
    extraVolumes: withEntries(old.extraVolumes, extraVolumes, ({ readOnly, ...volume }) => [
      readOnly ? { ...volume, readOnly } : volume,
    ]),
    extraEnvs: withEntries(old.extraEnvs, extraEnvs, (variable) => [variable]),
  };
  return { ...configuration, [key]: key === 'etcd' ? { ...configuration.etcd, local: section } : section };
}

export const changeOf = (change: ConfigurationChange | undefined, component: Component): SectionChange | undefined =>
  change?.[SECTIONS[component]];

export function withChange(configuration: ClusterConfiguration, change: ConfigurationChange = {}) {
  let changed = change.imageRepository ? { ...configuration, imageRepository: change.imageRepository } : configuration;
  for (const component of COMPONENTS) {
    const section = changeOf(change, component);
    if (section) changed = withSection(changed, component, section);
  }
  return changed;
}
