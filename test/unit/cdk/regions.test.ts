/** What AWS allows of a stack in one go, and in each partition. */
import { join } from 'node:path';
import { App, NestedStack, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { beforeAll, describe, expect, it, vi } from 'vitest';
import { Replank } from '../../../cdk/index.ts';
import { scratchFolder } from '../scratch-folder.ts';

const folder = scratchFolder();
const relay = { endpoint: 'https://[fd00::1]:6443', subnets: ['subnet-01234567'], securityGroups: ['sg-01234567'] };
const cluster = { kubeconfigSecret: 'replank/a', pools: { web: { autoScalingGroup: 'web', instanceRole: 'web' } } };

function stackIn(region: string, clusters: object) {
  vi.stubEnv('TMPDIR', folder.path);
  const stack = new Stack(new App({ outdir: join(folder.path, region) }), 'Stack', {
    env: { account: '000000000000', region },
  });
  new Replank(stack, 'Replank', { clusters } as never);
  return stack;
}

/** The most resources of a type that CloudFormation would create at once. Each depends on one other at most. */
function widthOf(template: Template, type: string) {
  const resources = template.findResources(type);
  const depthOf = (id: string): number =>
    Math.max(
      0,
      ...(resources[id]?.DependsOn ?? []).flatMap((each: string) => (each in resources ? depthOf(each) + 1 : [])),
    );
  const depths = Object.keys(resources).map(depthOf);
  return Math.max(...depths.map((depth) => depths.filter((each) => each === depth).length));
}

describe('twelve clusters in China, none of which needs approval,', () => {
  let template: Template;
  let documents: Template;
  beforeAll(() => {
    const others = Array.from({ length: 11 }, (_, index) => [`other-${index}`, cluster]);
    const stack = stackIn('cn-northwest-1', { private: { ...cluster, relay }, ...Object.fromEntries(others) });
    template = Template.fromStack(stack);
    documents = Template.fromStack(stack.node.findAll().find(NestedStack.isNestedStack) ?? stack);
  });

  it('create five documents and five parameters at a time', () => {
    expect([widthOf(documents, 'AWS::SSM::Document'), widthOf(template, 'AWS::SSM::Parameter')]).toEqual([5, 5]);
  });

  it('have no function URL, which that region lacks', () => {
    expect(template.findResources('AWS::Lambda::Url')).toEqual({});
    expect(JSON.stringify(template.findResources('AWS::SSM::Parameter'))).not.toContain('approvalUrl');
  });

  it("pass a role to EC2 under that partition's name for it", () => {
    expect(JSON.stringify(template)).toContain('"iam:PassedToService":["ec2.amazonaws.com","ec2.amazonaws.com.cn"]');
  });

  it('let a relay reach an IPv6 address', () => {
    template.hasResourceProperties('AWS::Lambda::Function', { VpcConfig: { Ipv6AllowedForDualStack: true } });
  });
});

it('a cluster that needs approval is refused in a region without function URLs', () => {
  expect(() => stackIn('il-central-1', { a: { ...cluster, approval: { required: true } } })).toThrow(
    /il-central-1 has no Lambda function URLs.*approval\.required/,
  );
});
