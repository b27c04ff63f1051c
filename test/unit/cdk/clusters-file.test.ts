import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { readClustersFile } from '../../../cdk/clusters-file.ts';
import { Refused } from '../../../core/run/errors.ts';
import { scratchFolder } from '../scratch-folder.ts';

const GOOD = `clusters:
  production:
    account: "012345678901"
    region: eu-west-1
    kubeconfigSecret: replank/production
    pools:
      workers:
        autoScalingGroup: workers
        instanceRole: node
        amis:
          v1.34.3: ami-0123456789abcdef0
`;

const folder = scratchFolder();
const read = (text: string) => readClustersFile(folder.write('clusters.yaml', text));

function refusalOf(text: string) {
  try {
    read(text);
  } catch (error) {
    if (error instanceof Refused) return error.message.replaceAll(`${folder.path}/`, '');
    throw error;
  }
  throw new Error('The file was accepted.');
}

describe('a good file', () => {
  it('gives each cluster its place and its settings, with the defaults filled in', () => {
    expect(read(GOOD)).toMatchObject([
      {
        name: 'production',
        account: '012345678901',
        region: 'eu-west-1',
        settings: {
          binaries: 'https://dl.k8s.io/release/{version}/bin/linux/{arch}/{name}',
          pools: { workers: { amis: { 'v1.34.3': 'ami-0123456789abcdef0' } } },
          timeouts: { drainSeconds: 900 },
        },
      },
    ]);
  });

  it.each([
    ["Windows' line ends", GOOD.replaceAll('\n', '\r\n')],
    ['a byte order mark', `\uFEFF${GOOD}`],
    ["JSON's syntax", JSON.stringify(parse(GOOD), null, '\t')],
    ['an unquoted account id that begins with a zero', GOOD.replaceAll('"', '')],
    ['optional keys left empty', `${GOOD}    targetGroups:\n    timeouts:\n      drainSeconds:\n    local: null\n`],
    ['a quoted number', `${GOOD}    backupRetentionDays: "30"\n`],
    ['a version without its v', GOOD.replace('v1.34.3', '1.34.3')],
  ])('reads the same with %s', (_, text) => {
    expect(read(text)).toEqual(read(GOOD));
  });

  it.each([
    ['yes', true],
    ['On', true],
    ['"true"', true],
    ['NO', false],
    ['off', false],
  ])('takes %s for %s', (word, value) => {
    expect(read(`${GOOD}    allowConfigurationChanges: ${word}\n`)[0]?.settings.allowConfigurationChanges).toBe(value);
  });

  it.each([
    ['2', 2],
    ['"0"', 0],
    ['25%', '25%'],
  ])('takes %s for a limit, which is a number or a percentage', (word, value) => {
    const [cluster] = read(`${GOOD}        maxSurge: ${word}\n        maxUnavailable: ${word}\n`);
    expect(cluster?.settings.pools.workers).toMatchObject({ maxSurge: value, maxUnavailable: value });
  });

  it('lets a key win over a merged one, however the version is spelt', () => {
    const text = `x-tags: &tags { 1.34.3: 3.5.1-0, 1.35.0: 3.6.1-0 }\n${GOOD}    etcdImageTags: { v1.34.3: 3.5.2-0, <<: *tags }`;
    expect(read(text)[0]?.settings.etcdImageTags).toEqual({ 'v1.34.3': '3.5.2-0', 'v1.35.0': '3.6.1-0' });
  });

  it('may share one anchor among a thousand clusters', () => {
    const others = Array.from({ length: 999 }, (_, index) => `  c${index}: *shared\n`).join('');
    expect(read(GOOD.replace('production:', 'production: &shared') + others)).toHaveLength(1000);
  });

  it('may share settings through anchors', () => {
    const anchored = GOOD.replace('production:', 'production: &shared').replaceAll('"', '');
    const [production, staging] = read(`${anchored}  staging:\n    <<: *shared\n    region: us-east-1\n`);
    expect(staging).toEqual({ ...production, name: 'staging', region: 'us-east-1' });
  });
});

describe('a mistake', () => {
  it.each([
    ['production:', 'Production:', '2: clusters.Production: must be a name of up to 40 lower-case letters'],
    ['"012345678901"', '12345', '3: clusters.production.account: must be an AWS account id of 12 digits'],
    ['eu-west-1', 'Ireland', '4: clusters.production.region: must be an AWS region, such as eu-west-1'],
    ['    region: eu-west-1\n', '', '2: clusters.production.region: missing; give an AWS region'],
    ['pools:', 'pool:', '6: clusters.production.pool: no such key; did you mean "pools"?'],
    ['v1.34.3', 'patch', '11: clusters.production.pools.workers.amis.patch: "patch" is not a Kubernetes version'],
    ['ami-0123456789abcdef0', 'ubuntu', '11: clusters.production.pools.workers.amis.v1.34.3: must be an AMI id'],
    [
      'instanceRole',
      'instance_role',
      '9: clusters.production.pools.workers.instance_role: no such key; did you mean "instanceRole"?',
    ],
    [
      'kubeconfigSecret',
      'kubeconfig',
      '5: clusters.production.kubeconfig: no such key; did you mean "kubeconfigSecret"?',
    ],
    [
      'instanceRole',
      'colour',
      '9: clusters.production.pools.workers.colour: no such key; remove it, or use one of strategy, autoScalingGroup, nodeLabels, instanceRole, amis',
    ],
    [
      'instanceRole: node',
      'instanceRole:',
      '9: clusters.production.pools.workers.instanceRole: missing; name the role',
    ],
    ['    pools:', '    pols:\n    pools:', '6: clusters.production.pols: no such key'],
    [
      '    pools:',
      '    backupRetentionDays: 30d\n    pools:',
      '6: clusters.production.backupRetentionDays: must be a number in digits',
    ],
    [
      '    pools:',
      '    backupRetentionDays: ""\n    pools:',
      '6: clusters.production.backupRetentionDays: must be a number in digits',
    ],
    [
      '    pools:',
      '    allowConfigurationChanges: maybe\n    pools:',
      '6: clusters.production.allowConfigurationChanges: must be true or false',
    ],
    ['amis:', 'amis:\n          1.34.3: ami-00000000', '12: the key "v1.34.3" is given twice (first as "1.34.3")'],
    ['v1.34.3', '2.40', '11: clusters.production.pools.workers.amis.2.40: "2.40" is not a Kubernetes version'],
    ['production:', 'constructor:', '2: "constructor" cannot be a key'],
    ['    region', '\tregion', '4: not valid YAML: Tabs are not allowed'],
    ['kubeconfigSecret', 'region', '5: the key "region" is given twice'],
  ])('such as %j turned into %j is reported with its line, its cause and what would be right', (from, to, message) => {
    expect(refusalOf(GOOD.replace(from, to))).toContain(`clusters.yaml:${message}`);
  });

  it('is reported together with the others, on the right lines whatever their ends', () => {
    const text = GOOD.replace('eu-west-1', 'Ireland').replace('ami-', '').replaceAll('\n', '\r\n');
    expect(
      refusalOf(text)
        .match(/^clusters\.yaml:\d+/gm)
        ?.sort(),
    ).toEqual(['clusters.yaml:11', 'clusters.yaml:4']);
  });

  it.each([
    ['', 'the file must have the key "clusters"'],
    ['clusters: {}', 'name at least one cluster'],
    ['clusters: [production]', 'must list the clusters, each under its name'],
    ['clusters: *nowhere', 'not valid YAML'],
  ])('in the shape of the whole file, %j, says what it should be', (text, message) => {
    expect(refusalOf(text)).toContain(message);
  });

  it('such as a cloudEndpoint that is not on loopback is refused', () => {
    const local = '    local: { kubeconfig: k, nodeCommand: [ssh], cloudEndpoint: "http://cloud.test:4566" }\n';
    expect(refusalOf(GOOD + local)).toContain(':12: clusters.production.local.cloudEndpoint: must be a loopback URL');
  });
});

it('says how to make a file that is missing', () => {
  expect(() => readClustersFile(join(folder.path, 'absent.yaml'))).toThrow(/absent\.yaml.*replank init NAME/);
});
