import { stringify } from 'yaml';
import type { DiscoveredSettings } from './aws-settings.ts';

/** A value for the entry, with a remark if the value is a guess that the user should check. */
export interface Choice {
  value: string;
  remark?: string;
}

interface Known {
  account: Choice;
  region: Choice;
  profile?: string;
  roleArn?: string;
  uid?: string;
  settings?: DiscoveredSettings;
}

/** YAML 1.1 quotes more, so every parser reads the value alike. */
const inOneLine = (value: unknown) =>
  stringify(value, { version: '1.1', collectionStyle: 'flow', lineWidth: 0, blockQuote: false }).trim();

const linesOf = (values: object, remarks: Record<string, string | undefined> = {}) =>
  Object.entries(values).flatMap(([key, value]) =>
    value === undefined ? [] : `${inOneLine(key)}: ${inOneLine(value)}${remarks[key] ? ` # ${remarks[key]}` : ''}`,
  );

/** A new cluster's entry, as data and as lines of YAML. It has only what replank cannot ask for later. */
export function newEntry(name: string, { account, region, profile, roleArn, uid, settings }: Known) {
  const data = {
    account: account.value,
    region: region.value,
    profile,
    roleArn,
    kubeconfigSecret: `replank/${name}`,
    uid,
    ...settings,
  };
  const { pools, ...rest } = data;
  const body = (indent: string) => [
    ...linesOf(rest, { account: account.remark, region: region.remark }),
    ...(pools ? ['pools:', ...linesOf(pools).map((line) => indent + line)] : []),
  ];
  return {
    name,
    data,
    lines: (indent: string) => [`${inOneLine(name)}:`, ...body(indent).map((line) => indent + line)],
  };
}
export type NewEntry = ReturnType<typeof newEntry>;
