import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import * as z from 'zod';
import { commandLine } from './command-line.ts';

const committed = (name: string) => JSON.parse(readFileSync(`docs/${name}.schema.json`, 'utf8'));
const accepts = (name: string, text: string) => z.fromJSONSchema(committed(name)).safeParse(parse(text)).success;

function undescribed(schema: unknown): string[] {
  if (typeof schema !== 'object' || schema === null) return [];
  const { properties = {} } = schema as { properties?: Record<string, { description?: string }> };
  const own = Object.keys(properties).filter((key) => !properties[key]?.description);
  return [...own, ...Object.values(schema).flatMap(undescribed)];
}

describe.each([
  ['clusters', 'clusters.example.yaml'],
  ['request', 'docs/request.example.yaml'],
])('the schema of %s', (name, example) => {
  it('is committed as the command prints it', async () => {
    const file = `docs/${name}.schema.json`;
    const remedy = `npm run -s replank -- schema ${name} > ${file} && npx biome format --write ${file}`;
    expect(committed(name), remedy).toEqual(JSON.parse((await commandLine('schema', name)).stdout));
  });

  it('accepts the example', () => expect(accepts(name, readFileSync(example, 'utf8'))).toBe(true));

  it('describes every key', () => expect(undescribed(committed(name))).toEqual([]));
});

const cluster = (more: string) =>
  `clusters: { a: { account: 012345678901, region: eu-west-1, kubeconfigSecret: a, ${more} } }`;

it.each([
  ['clusters', cluster('pools: , backupRetentionDays: "7", allowConfigurationChanges: Yes')],
  ['request', 'x-anchors: { a: 1 }\nto: 1.40'],
  ['request', 'configuration: { etcd: { extraArgs: { v: 2, profiling: false, a: null, b: [1, cpu] } } }'],
])('an editor does not flag what replank reads: %s %j', (name, text) => {
  expect(accepts(name, text)).toBe(true);
});

it.each([
  ['clusters', cluster('pool: {}')],
  ['clusters', cluster('backupRetentionDays: 0')],
  ['clusters', cluster('allowConfigurationChanges: maybe')],
  ['request', 'to: latest'],
  ['request', 'onFailure: stop'],
])('an editor flags a mistake: %s %j', (name, text) => {
  expect(accepts(name, text)).toBe(false);
});

it('names the schemas that there are', async () => {
  expect(await commandLine('schema', 'cluster')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('clusters, request'),
  });
});
