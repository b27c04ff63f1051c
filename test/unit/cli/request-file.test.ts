import { execFileSync, spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readRequestFile } from '../../../cli/request-file.ts';
import { Refused } from '../../../core/run/errors.ts';
import { scratchFolder } from '../scratch-folder.ts';

const folder = scratchFolder();
const file = join(folder.path, 'request.yaml');

function read(content: string | Buffer) {
  writeFileSync(file, content);
  return readRequestFile(file);
}
function expectRefusal(content: string | Buffer, message: string) {
  expect(() => read(content)).toThrow(
    expect.objectContaining({ name: Refused.name, message: expect.stringContaining(message) }),
  );
}
const apiServer = (text: string) => `configuration:\n  apiServer:\n${text.replace(/^/gm, '    ')}\n`;

it('reads the example', () => {
  expect(readRequestFile('docs/request.example.yaml')).toEqual({
    cluster: 'production',
    to: 'v1.34',
    configuration: { apiServer: { extraArgs: { 'audit-log-maxage': '30' } } },
    keep: ['kube-scheduler'],
    override: ['budget-allows-no-eviction:default/web'],
  });
});

describe('1.40 is never 1.4', () => {
  const utf16 = () => Buffer.from('\uFEFF# é\r\nto: 1.40\r\n', 'utf16le');
  it.each([
    ['YAML', 'to: 1.40'],
    ['JSON', '{\n\t"$schema": "request.schema.json",\n\t"to":1.40\n}'],
    ['UTF-16', utf16()],
    ['big-endian UTF-16', utf16().swap16()],
    ['Latin-1 that is only in a comment', Buffer.from('# é\nto: 1.40', 'latin1')],
    ['lines that end in CR alone', '# a comment\rto: 1.40\r'],
    ['a document between markers', '%YAML 1.1\n---\nto: 1.40\n...\n---\n'],
    ['an alias', 'x-version: &version 1.40\nto: *version'],
    ['a merge, where the first wins', 'x-a: &a { to: 1.40 }\nx-b: &b { to: 1.41 }\n<<: [*a, *b]'],
    ['a tagged value', 'to: !!float 1.40'],
    ['a file with empty keys', 'to: 1.40\nkeep:\nconfiguration:'],
  ])('in %s', (_, content) => {
    expect(read(content)).toEqual({ to: 'v1.40' });
  });
});

describe('a flag', () => {
  it.each([
    ['030', '030'],
    ['false', 'false'],
    ['no', 'no'],
    ['0x1F', '0x1F'],
    ['12345678901234567890', '12345678901234567890'],
    ['[1.10, True]', ['1.10', 'True']],
    ['""', ''],
    ['"null"', 'null'],
    ['!!str null', 'null'],
    ['null', null],
    ['~', null],
  ])('written as %s is %j', (written, value) => {
    expect(read(apiServer(`extraArgs:\n  v: ${written}`)).configuration?.apiServer?.extraArgs).toEqual({ v: value });
  });

  it.each([
    ['extraArgs:\n  v:', ':4: configuration.apiServer.extraArgs.v: has no value; give one, or write null to remove it'],
    ['extraArgs: { v }', ':3: configuration.apiServer.extraArgs.v: has no value'],
    ['extraVolumes:\n  audit: # later', ':4: configuration.apiServer.extraVolumes.audit: has no value'],
  ])('or a volume is not removed by a forgotten value: %j', (text, message) => {
    expectRefusal(apiServer(text), message);
  });
});

it.each([
  ['', ':1: the file must hold a request'],
  ['to: 1.34\n---\nto: 1.35', ':2: a second YAML document begins here'],
  ['{"to": "1.34",\n"to": "1.35"}', ':2: the key "to" is given twice'],
  ['<<: { to: 1.34 }\n<<: { to: 1.35 }', ':2: the key "<<" is given twice; write <<: [*one, *other]'],
  ['```yaml\nto: 1.34\n```', ':1: a code fence from Markdown'],
  [apiServer('extraArgs:\n  v: \u00a02'), ':4: a no-break or zero-width space'],
  ['<<: 1.34', ':1: << takes a map'],
  [apiServer('extraArgs: { __proto__: x }'), ':3: "__proto__" cannot be a key'],
  ['? [to]\n: 1.34', ':1: a key must be text'],
  ['to: !Ref Version', ':1: the tag !Ref means nothing here'],
  ['to: 1.34\noverrides: []', ':2: overrides: no such key; did you mean "override"?'],
  ['keep: etcd', ':1: keep: must be a list'],
  ['keep:\n  - etcd\n  - proxy', ':3: keep.1: must be a component'],
  ['onFailure: stop', ':1: onFailure: must be one of roll-back, park'],
  [apiServer('extraVolumes:\n  a: { hostPath: /a, mountPath: /a, readonly: yes }'), 'did you mean "readOnly"?'],
  [Buffer.from(apiServer('extraArgs: { a: é }'), 'latin1'), ':3: not valid UTF-8'],
  [Buffer.from('to: 1.34', 'utf16le'), ':1: not text; save the file as UTF-8'],
])('refuses %j with its line', expectRefusal);

describe('past a limit, it refuses within seconds', { timeout: 10_000 }, () => {
  const levels = Array.from({ length: 30 }, (_, n) => `x-${n + 1}: &m${n + 1} { <<: [*m${n}, *m${n}, *m${n}] }`);
  it.each([
    ['size', `# ${'x'.repeat(1024 * 1024)}`, 'larger than the limit of 1 MiB'],
    ['tokens', `[${','.repeat(1_000_000)}]`, 'over the limit of 250000 YAML tokens'],
    ['nesting', '['.repeat(1_000_000), 'nested more than 50 levels deep'],
    ['nesting without brackets', '- '.repeat(500_000), 'nested more than 50 levels deep'],
    ['merges of merges', `x-0: &m0 { to: 1.34 }\n${levels.join('\n')}\n<<: *m30`, 'with its aliases written out'],
    ['a long text repeated', `x-a: &a ${'a'.repeat(500_000)}\nkeep: [${'*a, '.repeat(900)}]`, 'aliases written out'],
    ['a map that merges itself', 'configuration: &self { <<: *self }', 'no map may merge itself'],
    ['a list that holds itself', 'keep: &self [*self]', 'keep.0: must be a component'],
    ['mistakes', Array.from({ length: 20_020 }, (_, n) => `key${n}: 1`).join('\n'), '\nand 20000 more'],
  ])('%s', (_, text, message) => expectRefusal(text, message));

  it('a folder', () => {
    expect(() => readRequestFile(folder.path)).toThrow('it is a folder');
  });

  it('a pipe that never ends', () => {
    const pipe = join(folder.path, 'pipe');
    execFileSync('mkfifo', [pipe]);
    // The writer exits by itself when the reader closes the pipe.
    spawn('sh', ['-c', 'exec yes > "$0"', pipe], { stdio: 'ignore' });
    expect(() => readRequestFile(pipe)).toThrow('larger than the limit of 1 MiB');
  });
});
