import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { App, type AppProps, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { SqsQueue } from 'aws-cdk-lib/aws-events-targets';
import { AccountRootPrincipal, ManagedPolicy, Role } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Queue } from 'aws-cdk-lib/aws-sqs';
import { AwsSolutionsChecks } from 'cdk-nag';
import { beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { readWholeFile } from '../../../cdk/clusters-file.ts';
import { Replank } from '../../../cdk/index.ts';
import { addStacks } from '../../../cdk/stacks.ts';
import { scratchFolder } from '../scratch-folder.ts';

const folder = scratchFolder();
const env = { account: '123456789012', region: 'eu-west-1' };
const good = { kubeconfigSecret: 'replank/production' };
const newApp = (name: string, props?: AppProps) => new App({ outdir: join(folder.path, name), ...props });

function largeCluster(name: string) {
  const targetGroups = (of: string) => [
    `arn:aws:elasticloadbalancing:${env.region}:${env.account}:targetgroup/${name}-${of}/0123456789abcdef`,
  ];
  const pool = (of: string) => ({
    autoScalingGroup: `${name}-${of}`,
    instanceRole: `${name}-${of}`,
    targetGroups: targetGroups(of),
    amis: { 'v1.34.3': 'ami-0123456789abcdef0' },
  });
  return {
    kubeconfigSecret: `replank/${name}`,
    targetGroups: targetGroups('api'),
    relay: {
      endpoint: `https://${name}.internal:6443`,
      subnets: ['subnet-0123456789abcdef0'],
      securityGroups: ['sg-0123456789abcdef0'],
    },
    pools: { web: pool('web'), batch: pool('batch'), data: pool('data') },
  };
}

describe('forty clusters of three pools and a relay, with every option', () => {
  let app: App;
  let replank: Replank;
  let template: Template;
  let keyPolicy: object[];
  let files: string[];

  beforeAll(() => {
    // With these, synthesis fails on any error that AWS's own validator finds, and has what `cdk synth` adds.
    const context = { '@aws-cdk/core:validateAgainstDefaultRules': true, 'aws:cdk:enable-path-metadata': true };
    app = newApp('forty', { context });
    const keys = new Stack(app, 'Keys', { env });
    const stack = new Stack(app, 'Stack', { env, suppressTemplateIndentation: true });
    replank = new Replank(stack, 'Replank', {
      clusters: { first: { ...good, backupRetentionDays: 90 } },
      encryptionKey: new Key(keys, 'Key', { enableKeyRotation: true }),
      permissionsBoundary: ManagedPolicy.fromManagedPolicyName(stack, 'Boundary', 'boundary'),
      logRetention: RetentionDays.ONE_MONTH,
    });
    for (let count = 2; count < 40; count++)
      replank.addCluster(`production-${count}`, largeCluster(`production-${count}`));
    replank.addCluster('last', { ...largeCluster('last'), binaries: 'https://mirror.test/{version}/{name}' });
    replank.grantApprove(new Role(replank, 'Approver', { assumedBy: new AccountRootPrincipal() }));
    replank.onStateChange('Last', {
      eventPattern: { detail: { cluster: ['last'] } },
      target: new SqsQueue(Queue.fromQueueArn(stack, 'Own', `arn:aws:sqs:${env.region}:${env.account}:own`)),
    });
    replank
      .metricRunsParked({ statistic: 'Minimum' })
      .createAlarm(stack, 'Parked', { threshold: 1, evaluationPeriods: 60 });

    // This also refuses resources that depend on each other.
    template = Template.fromStack(stack);
    keyPolicy = Object.values(Template.fromStack(keys).findResources('AWS::KMS::Key'))[0]?.Properties.KeyPolicy
      .Statement;
    files = replank.node.root.node
      .findAll()
      .filter(Stack.isStack)
      .map(({ templateFile }) => join(app.outdir, templateFile));
  });

  const all = (type: string) => Object.values(template.findResources(type)).map(({ Properties }) => Properties);

  it("keep well within CloudFormation's 500 resources and its megabyte", () => {
    expect(files).toHaveLength(3);
    for (const file of files) {
      const text = readFileSync(file, 'utf8');
      expect(statSync(file).size, file).toBeLessThan(800_000);
      expect(Object.keys(JSON.parse(text).Resources).length, file).toBeLessThan(400);
      // CloudFormation turns any other character into a question mark.
      expect(/[^\n -~]/.exec(text)?.[0], file).toBeUndefined();
    }
  });

  it("keep within IAM's limits on each role", () => {
    // No name or ARN that CloudFormation makes up here is longer.
    const written = (_: string, value: Record<string, [string, unknown[]]>) => {
      if (value?.['Fn::Join']) return value['Fn::Join'][1].map((part) => written('', part as never)).join('');
      if (value?.Ref) return 'x'.repeat(String(value.Ref) === 'AWS::Partition' ? 10 : 100);
      if (value?.['Fn::GetAtt']) return 'x'.repeat(String(value['Fn::GetAtt'][1]).startsWith('Outputs.') ? 40 : 140);
      return value;
    };
    const sizesOn = (role: string, type: string) =>
      all(type)
        .filter(({ Roles = [] }) => Roles.some(({ Ref }: { Ref: string }) => Ref === role))
        .map(({ PolicyDocument }) => JSON.stringify(PolicyDocument, written).length);
    for (const role of Object.keys(template.findResources('AWS::IAM::Role'))) {
      const [inline, managed] = [sizesOn(role, 'AWS::IAM::Policy'), sizesOn(role, 'AWS::IAM::ManagedPolicy')];
      expect(inline, role).toHaveLength(1);
      expect(inline[0], role).toBeLessThanOrEqual(10_240);
      expect(managed.length, role).toBeLessThanOrEqual(10);
      expect(Math.max(...managed), role).toBeLessThanOrEqual(6144);
    }
  });

  it("have no finding of cdk-nag's but those that are acknowledged", () => {
    const { violations } = new AwsSolutionsChecks().validateScope(app);
    expect(violations.map(({ ruleName, violatingResources }) => [ruleName, violatingResources[0]])).toEqual([]);
  });

  it('serve a cluster that is added last as they do the first', () => {
    expect(all('AWS::SSM::Parameter').map(({ Name }) => Name)).toContain('/replank/clusters/last');
    expect(JSON.stringify([all('AWS::IAM::Policy'), all('AWS::IAM::ManagedPolicy')])).toContain('secret:replank/last-');
    expect(files.map((file) => readFileSync(file, 'utf8')).join()).toMatch(/"allowedValues":\[[^\]]*mirror\.test/);
  });

  it('expire every snapshot, even of a cluster that has been removed', () => {
    const [{ LifecycleConfiguration }] = all('AWS::S3::Bucket');
    const rule = { ObjectSizeGreaterThan: 1, Status: 'Enabled', NoncurrentVersionExpiration: { NoncurrentDays: 7 } };
    expect(LifecycleConfiguration.Rules.slice(-2)).toEqual([
      { ...rule, Prefix: 'last/', ExpirationInDays: 30 },
      { ...rule, ExpirationInDays: 90 },
    ]);
  });

  it('publish settings only after the code and the roles that use them, in a tier that fits', () => {
    const { Resources } = template.toJSON();
    const needs = (id: string, found = new Set<string>()) => {
      for (const [, other = ''] of JSON.stringify(Resources[id]).matchAll(/"(Replank\w+)"/g))
        if (other in Resources && !found.has(other)) needs(other, found.add(other));
      return [...found];
    };
    const [[id = '', parameter] = []] = Object.entries(
      template.findResources('AWS::SSM::Parameter', { Properties: { Name: '/replank/clusters/last' } }),
    );
    const stages = Object.keys(Resources).filter((each) => /^Replank(Stages|Relaylast)/.test(each));
    expect(needs(id)).toEqual(expect.arrayContaining(stages));
    expect(parameter?.Properties.Tier).toBe('Intelligent-Tiering');
  });

  it.each([
    'AWS::DynamoDB::Table',
    'AWS::S3::Bucket',
    'AWS::Logs::LogGroup',
    'AWS::SQS::Queue',
    'AWS::SNS::Topic',
    'AWS::Events::EventBus',
    'AWS::StepFunctions::StateMachine',
    'AWS::Lambda::Function',
  ])('encrypt each %s with the key', (type) => {
    const keys = all(type).map((each) => /"kms\w*key\w*":\{"Fn::ImportValue":"Keys:/i.test(JSON.stringify(each)));
    expect(new Set(keys)).toEqual(new Set([true]));
  });

  it('let every role use the key, and the services that act in their own name', () => {
    const policies = [...all('AWS::IAM::Policy'), ...all('AWS::IAM::ManagedPolicy')];
    const decrypting = policies.filter((each) => JSON.stringify(each).includes('"kms:Decrypt","kms:'));
    expect(decrypting.flatMap(({ Roles }) => Roles.map(({ Ref }: { Ref: string }) => Ref))).toEqual(
      expect.arrayContaining(Object.keys(template.findResources('AWS::IAM::Role'))),
    );
    for (const service of ['events', 'cloudwatch', `logs.${env.region}`]) {
      expect(keyPolicy).toContainEqual(
        expect.objectContaining({
          Principal: { Service: `${service}.amazonaws.com` },
          Action: expect.arrayContaining(['kms:Decrypt', 'kms:GenerateDataKey*']),
        }),
      );
    }
  });

  it("admit only replank's own rules to the queue", () => {
    const allowing = all('AWS::SQS::QueuePolicy')
      .flatMap(({ PolicyDocument }) => PolicyDocument.Statement)
      .filter(({ Effect }) => Effect === 'Allow');
    expect(allowing).toMatchObject([{ Condition: { ArnEquals: { 'aws:SourceArn': { length: 4 } } } }]);
  });

  it('bound every role, and keep what holds data', () => {
    const boundaries = all('AWS::IAM::Role').map(({ PermissionsBoundary }) => JSON.stringify(PermissionsBoundary));
    expect([...new Set(boundaries)]).toEqual([expect.stringContaining(':policy/boundary')]);
    for (const type of ['AWS::DynamoDB::Table', 'AWS::S3::Bucket', 'AWS::Logs::LogGroup'])
      template.allResources(type, { DeletionPolicy: 'RetainExceptOnCreate', UpdateReplacePolicy: 'Retain' });
    expect(all('AWS::DynamoDB::Table')).toMatchObject([
      { PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true } },
    ]);
    expect(all('AWS::Logs::LogGroup')).toMatchObject([{ RetentionInDays: 30 }]);
  });

  it("give an app's own rule and alarm what replank publishes", () => {
    template.hasResourceProperties('AWS::Events::Rule', {
      EventPattern: { source: ['replank'], 'detail-type': ['Run State Changed'], detail: { cluster: ['last'] } },
      Targets: [{ Arn: `arn:aws:sqs:${env.region}:${env.account}:own` }],
    });
    template.hasResourceProperties('AWS::CloudWatch::Alarm', { MetricName: 'RunsParked', Statistic: 'Minimum' });
  });

  it('refuse one more of the same name, and a bad one', () => {
    expect(() => replank.addCluster('last', good)).toThrow('Stack/Replank already has a cluster "last"');
    expect(() => replank.addCluster('Other', good)).toThrow('clusters.Other: must be a name of up to 40');
  });
});

describe('the construct', () => {
  const stack = () => new Stack(newApp('refused'), 'Stack', { env });
  const alarms = (count: number, name: string) => ({ a: { ...good, gates: { alarms: Array(count).fill(name) } } });

  it.each<[string, (scope: Stack) => object, string]>([
    ['a misspelt prop', () => ({ logRetension: 7 }), 'logRetension: no such key; did you mean "logRetention"?'],
    ['a retention that Logs lacks', () => ({ logRetention: 100 }), 'logRetention: must be one of RetentionDays'],
    ['an ARN for a key', () => ({ encryptionKey: 'arn:aws:kms:' }), 'encryptionKey: must be a key, such as'],
    ['a name for a boundary', () => ({ permissionsBoundary: 'b' }), 'permissionsBoundary: must be a managed policy'],
    [
      'a key of another region',
      (scope) => ({ encryptionKey: Key.fromKeyArn(scope, 'Key', `arn:aws:kms:us-east-1:${env.account}:key/1`) }),
      'encryptionKey: is in us-east-1, and no service uses a key from another region; give one in eu-west-1',
    ],
    ['settings beyond 8 KB', () => ({ clusters: alarms(40, 'é'.repeat(100)) }), 'and Parameter Store holds 8192'],
    ['braces that SSM refuses', () => ({ clusters: alarms(1, '{{a}}') }), 'clusters.a: Parameter Store takes no value'],
    [
      'a token where the value is needed',
      (scope) => ({ clusters: { a: { kubeconfigSecret: scope.stackId } } }),
      'clusters.a.kubeconfigSecret: is not known until the stack is deployed',
    ],
  ])('refuses %s', (_, props, message) => {
    const scope = stack();
    expect(() => new Replank(scope, 'Replank', props(scope))).toThrow(message);
  });

  it('fails synthesis with no cluster, or as the second in its stack', () => {
    const scope = stack();
    const [first, second] = [new Replank(scope, 'First'), new Replank(scope, 'Second', { clusters: { a: good } })];
    expect(first.node.validate()).toEqual(['There is no cluster. Give the prop clusters, or call addCluster.']);
    expect(second.node.validate()).toEqual([expect.stringContaining('Add these clusters to Stack/First.')]);
  });
});

describe('the app', () => {
  const places = { a: env, b: { ...env, region: 'us-east-1' }, c: env, d: { ...env, account: '210987654321' } };
  const clusters = Object.fromEntries(Object.entries(places).map(([name, place]) => [name, { ...place, ...good }]));
  const keys = [places.a, places.b, places.d].map(({ account, region }) => `arn:aws:kms:${region}:${account}:key/1`);
  const read = (deployment: object) =>
    readWholeFile(folder.write('clusters.yaml', stringify({ deployment, clusters })));

  it('has one stack for each account and region, with its own clusters and key', () => {
    const { entries, deployment } = read({ encryptionKeys: keys, permissionsBoundary: 'b', logRetentionDays: 90 });
    const stacks = addStacks(newApp('places'), entries, deployment).map((stack) => {
      const under = stack.node.findChild('Replank').node;
      const logs = under.findChild('Logs').node.defaultChild as unknown as {
        kmsKeyId: string;
        retentionInDays: number;
      };
      const names = under.children.flatMap(({ node }) => /^Cluster-(.*)/.exec(node.id)?.[1] ?? []);
      return [stack.node.id, stack.stackName, stack.environment, names, logs.kmsKeyId, logs.retentionInDays];
    });
    expect(stacks).toEqual([
      ['replank-123456789012-eu-west-1', 'replank', 'aws://123456789012/eu-west-1', ['a', 'c'], keys[0], 90],
      ['replank-123456789012-us-east-1', 'replank', 'aws://123456789012/us-east-1', ['b'], keys[1], 90],
      ['replank-210987654321-eu-west-1', 'replank', 'aws://210987654321/eu-west-1', ['d'], keys[2], 90],
    ]);
  });

  it.each([
    [{ encryptionKeys: keys.slice(1) }, 'must have one key of account 123456789012 in eu-west-1, and has none'],
    [{ encryptionKeys: ['alias/replank'] }, 'must be the ARN of a KMS key'],
    [{ permissionsBoundary: 'arn:aws:iam::123456789012:policy/b' }, 'must be the name of a managed policy'],
    [{ logRetentionDays: 100 }, 'clusters.yaml:2: deployment.logRetentionDays: must be one of 1, 3, 5'],
  ])('refuses %j', (deployment, message) => {
    expect(() => read(deployment)).toThrow(message);
  });
});
