import { isDeepStrictEqual } from 'node:util';
import { omit, uniq } from 'es-toolkit';
import { parse } from 'yaml';
import { masked, maskValue } from '../policy/masking.ts';
import { type Flag, valuesOf } from './flags.ts';
import { isBootstrapFlag, type Manifest, normalize, POD_DEFAULTS, PROBES } from './manifest.ts';
import { isMap } from './merging.ts';

/** One setting that can be edited by hand. Except for a flag or the image, it comes with the patch that sets it. */
export type Setting = { name: string; value: unknown; byDefault?: unknown } & (
  | { kind: 'flag'; flag: string; value: string[] }
  | { kind: 'image' }
  | { kind: 'variable' | 'mount' | 'field'; patch: object }
);

type Wrap = (part: object) => object;

/** A setting for each leaf of a map. A list counts as one leaf. */
const fieldsOf = (map: object, prefix: string, wrap: Wrap): Setting[] =>
  Object.entries(map).flatMap(([key, value]): Setting[] => {
    if (isMap(value)) return fieldsOf(value, `${prefix}${key}.`, (part) => wrap({ [key]: part }));
    if (value === null || value === undefined) return [];
    return [{ kind: 'field', name: prefix + key, value, byDefault: POD_DEFAULTS[key], patch: wrap({ [key]: value }) }];
  });

const flagsOf = (flags: Flag[]) =>
  uniq(flags.map(([name]) => name))
    .filter((flag) => !isBootstrapFlag(flag))
    .map((flag): Setting => ({ kind: 'flag', name: `--${flag}`, flag, value: valuesOf(flags, flag) }));

/** A probe has only one handler, so the handler is one setting. Each timing is a setting of its own. */
function probeSettingsOf(key: string, probe: unknown, wrap: Wrap): Setting[] {
  if (!isMap(probe)) return [];
  const { exec = null, httpGet = null, tcpSocket = null, grpc = null, ...timings } = probe;
  const handler = { exec, httpGet, tcpSocket, grpc };
  return [
    { kind: 'field', name: key, value: normalize(handler), patch: wrap({ [key]: handler }) },
    ...fieldsOf(timings, `${key}.`, (part) => wrap({ [key]: part })),
  ];
}

export function settingsOf({ pod, container, allFlags }: Manifest): Setting[] {
  const { containers, volumes, ...spec } = pod.spec;
  const { name, image, command: _, args: __, env, volumeMounts, ...rest } = container;
  const inContainer = (part: object, more = {}) => ({ spec: { containers: [{ name, ...part }], ...more } });
  const field = (label: string, value: unknown, part: object): Setting => ({
    kind: 'field',
    name: label,
    value: normalize(value),
    patch: { spec: part },
  });
  return [
    { kind: 'image', name: 'the image', value: image.replace(/(:[\w.-]+)?(@.*)?$/, '') },
    ...flagsOf(allFlags),
    ...env.map((each): Setting => {
      const patch = inContainer({ env: [each] });
      return { kind: 'variable', name: `the variable ${each.name}`, value: each, patch };
    }),
    ...volumeMounts.map((mount): Setting => {
      const volume = volumes.find((each) => each.name === mount.name);
      const patch = inContainer({ volumeMounts: [mount] }, { volumes: volume && [volume] });
      return { kind: 'mount', name: `the mount ${mount.mountPath}`, value: normalize({ ...volume, ...mount }), patch };
    }),
    ...volumes
      .filter((volume) => !volumeMounts.some((mount) => mount.name === volume.name))
      .map((each) => field(`the volume ${each.name}`, each, { volumes: [each] })),
    // The patch names the component's container first, or it would move the sidecar to the front.
    ...containers.slice(1).map((each) => field(`the container ${each.name}`, each, { containers: [{ name }, each] })),
    ...PROBES.flatMap((key) => probeSettingsOf(key, rest[key], inContainer)),
    ...fieldsOf(omit(rest, PROBES), '', inContainer),
    ...fieldsOf({ metadata: pod.metadata, spec }, '', (part) => part),
  ];
}

/** kubeadm writes these values for an unset duration or quantity, in fields that differ between releases. */
const UNSET = ['0s', '0', ''];

/** kubeadm preserves the runtime's socket by itself. Repeated keys are allowed, since a kubelet only warns of them. */
export const kubeletSettingsOf = (text: string) =>
  fieldsOf(parse(text, { version: '1.1', uniqueKeys: false }) ?? {}, '', (part) => part)
    .filter(({ name }) => name !== 'containerRuntimeEndpoint')
    .map((each): Setting => ({ ...each, byDefault: UNSET.find((unset) => unset === each.value) }));

export const findSetting = (settings: Setting[], { name }: Setting) => settings.find((each) => each.name === name);

const has = (settings: Setting[], setting: Setting) =>
  isDeepStrictEqual(findSetting(settings, setting)?.value ?? setting.byDefault, setting.value);

/** The hand edits: live settings that neither the current kubeadm generates nor the next manifest has. */
export const editsIn = (live: Setting[], generated: Setting[], next: Setting[]) =>
  live.filter((each) => !has(generated, each) && !has(next, each));

/** Settings that kubeadm already generates but that are not live: removed by hand, or not yet rolled out. */
export const pendingIn = (live: Setting[], generated: Setting[], next: Setting[]) =>
  generated.filter((each) => !has(live, each) && !findSetting(live, each) && findSetting(next, each));

/** Describes a setting, with secrets masked. */
export function describeSetting(setting: Setting) {
  if (setting.kind === 'flag')
    return setting.value.map((value) => `${setting.name}=${maskValue(setting.flag, value)}`).join(' ');
  const shown = JSON.stringify(masked(setting.value, setting.name));
  return setting.kind === 'variable' || setting.kind === 'mount' || shown.length > 120
    ? setting.name
    : `${setting.name}: ${shown}`;
}

export const isSecret = (setting: Setting) =>
  !isDeepStrictEqual(masked(setting.value, setting.kind === 'flag' ? setting.flag : setting.name), setting.value);
