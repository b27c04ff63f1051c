/** Whole stacks, synthesized in every region and at the largest size, as CloudFormation's own validator sees them. */
import { existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { App, CfnResource, Stack } from 'aws-cdk-lib';
import { RegionInfo } from 'aws-cdk-lib/region-info';
import { describe, expect, it, vi } from 'vitest';
import { type ClusterProps, Replank } from '../../cdk/index.ts';
import { WITHOUT_FUNCTION_URLS } from '../../cdk/parameters.ts';
import { scratchFolder } from '../unit/scratch-folder.ts';

const folder = scratchFolder();
const outdir = join(folder.path, 'out');
const REGIONS = RegionInfo.regions.map(({ name }) => name);
const relay = { endpoint: 'https://api.internal:6443', subnets: ['subnet-01234567'], securityGroups: ['sg-01234567'] };

/** Returns what the validator finds, warnings included. */
function findingsIn(region: string, build: (stack: Stack) => unknown) {
  const report = join(outdir, 'validation-report.json');
  rmSync(report, { force: true });
  const app = new App({ outdir, context: { 'aws:cdk:enable-path-metadata': true } });
  build(new Stack(app, 'Stack', { env: { account: '123456789012', region }, suppressTemplateIndentation: true }));
  const quiet = vi.spyOn(console, 'error').mockImplementation(() => {});
  try {
    app.synth();
  } finally {
    quiet.mockRestore();
  }
  const { pluginReports = [] } = existsSync(report) ? JSON.parse(readFileSync(report, 'utf8')) : {};
  return pluginReports.flatMap(({ violations }) =>
    violations.map(({ ruleName, description }) => `${ruleName}: ${description}`),
  );
}

const replankFor = (clusters: Record<string, ClusterProps>) => (stack: Stack) =>
  new Replank(stack, 'Replank', { clusters });

function clusters(count: number, { pools = 1, more = {} } = {}) {
  const cluster = (name: string) => ({
    kubeconfigSecret: `replank/${name}`,
    pools: Object.fromEntries(
      Array.from({ length: pools }, (_, index) => [
        `pool-${index}`,
        { autoScalingGroup: `${name}-${index}`, instanceRole: `${name}-${index}` },
      ]),
    ),
    ...more,
  });
  return Object.fromEntries(
    Array.from({ length: count }, (_, index) => [`production-${index}`, cluster(`production-${index}`)]),
  );
}

it.each(REGIONS)('the stack has no finding in %s, with a relay and with approvals where they can be had', (region) => {
  const approval = { required: !WITHOUT_FUNCTION_URLS.includes(region) };
  expect(findingsIn(region, replankFor(clusters(1, { more: { relay, approval } })))).toEqual([]);
});

it('approvals are refused in just those regions in which the validator knows no function URL', () => {
  const url = (stack: Stack) =>
    new CfnResource(stack, 'Url', {
      type: 'AWS::Lambda::Url',
      properties: { AuthType: 'AWS_IAM', TargetFunctionArn: 'approve' },
    });
  const lacking = REGIONS.filter((region) => findingsIn(region, url).some((each: string) => each.startsWith('F3006')));
  expect(lacking).toEqual(WITHOUT_FUNCTION_URLS.toSorted());
});

describe('one deployment', () => {
  const synthesize = (...given: Parameters<typeof clusters>) => findingsIn('eu-west-1', replankFor(clusters(...given)));

  it("holds 100 clusters of three pools, within CloudFormation's megabyte", () => {
    expect(synthesize(100, { pools: 3 })).toEqual([]);
    expect(statSync(join(outdir, 'Stack.template.json')).size).toBeLessThan(1_000_000);
  });

  it('holds 75 clusters that each have a relay', () => {
    expect(synthesize(75, { more: { relay } })).toEqual([]);
    expect(statSync(join(outdir, 'Stack.template.json')).size).toBeLessThan(1_000_000);
  });

  it.each([
    ['250 clusters', [250], /holds 100 clusters, and this one has been given 250.*another account/],
    ['100 relays', [100, { more: { relay } }], /\d{3} resources, and CloudFormation takes 500.*relay/],
    ['500 instance roles', [100, { pools: 5 }], /\d\d managed policies.*share an instance role/],
  ] as const)('refuses %s, and says what to do', (_, [count, options], message) => {
    expect(() => synthesize(count, options)).toThrow(
      expect.objectContaining({ name: 'Refused', message: expect.stringMatching(message) }),
    );
  });

  it('refuses a 101st cluster that is added later', () => {
    const replank = replankFor(clusters(100))(new Stack(new App({ outdir })));
    expect(() => replank.addCluster('one-more', { kubeconfigSecret: 'a' })).toThrow('holds 100 clusters');
  });
});
