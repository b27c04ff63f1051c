import { PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import * as z from 'zod';
import { templateIn } from '../../local/assembly.ts';
import type { Moto } from './server.ts';

const StackName = 'replank';
const Synthesized = z.looseObject({
  Parameters: z.looseObject({ BootstrapVersion: z.looseObject({ Default: z.string() }) }),
  Resources: z.record(z.string(), z.looseObject({ Type: z.string(), Properties: z.looseObject({}).default({}) })),
});
const Ref = z.object({ Ref: z.string() });

/** moto leaves these out, and then refuses a template that asks for an attribute of one. */
const UNKNOWN = ['AWS::CloudWatch::Alarm', 'AWS::Lambda::Url'];
const SECRET = 'AWS::SecretsManager::Secret';

function deployableIn(assembly: string) {
  const synthesized = Synthesized.parse(templateIn(assembly));
  const standingIn = (_: string, value: { 'Fn::GetAtt'?: [string, string]; Ref?: string } | null) => {
    // It leaves out secrets too, and then refuses a policy that names one.
    if (synthesized.Resources[value?.Ref ?? '']?.Type === SECRET)
      return `arn:aws:secretsmanager:us-east-1:123456789012:secret:${value?.Ref}`;
    const [id = ''] = value?.['Fn::GetAtt'] ?? [];
    return UNKNOWN.includes(synthesized.Resources[id]?.Type ?? '') ? id : value;
  };
  const template = Synthesized.parse(JSON.parse(JSON.stringify(synthesized), standingIn));
  for (const [id, { Type, Properties }] of Object.entries(template.Resources)) {
    // CloudFormation ends the name that it makes up for a FIFO queue in ".fifo". moto does not, and then refuses it.
    if (Type === 'AWS::SQS::Queue' && Properties.FifoQueue) Properties.QueueName ??= `${id}.fifo`;
    // A Ref to a bus is its name. moto gives its own object for the bus, and fails on it.
    const { data: bus } = Ref.safeParse(Properties.EventBusName);
    if (bus) Properties.EventBusName = template.Resources[bus.Ref]?.Properties.Name;
  }
  return template;
}

/** The project has no CloudFormation client. moto reads the service from a request's signature, and checks no more. */
async function call({ config, lastLines }: Moto, Action: string, parameters: Record<string, string> = {}) {
  const scope = `${config.credentials.accessKeyId}/20250101/${config.region}/cloudformation/aws4_request`;
  const response = await fetch(config.endpoint, {
    method: 'POST',
    headers: { Authorization: `AWS4-HMAC-SHA256 Credential=${scope}, SignedHeaders=host, Signature=0` },
    body: new URLSearchParams({ Action, Version: '2010-05-15', StackName, ...parameters }),
  });
  const xml = await response.text();
  if (!response.ok) throw new Error(`moto refused ${Action}: ${xml}\n${await lastLines()}`);
  return xml;
}

const field = (xml: string, name: string) => new RegExp(`<${name}>([^<]*)</${name}>`).exec(xml)?.[1];

/** Has moto's CloudFormation create the stack in a CDK assembly. A resource that it left out has no `physicalId`. */
export async function deploy(moto: Moto, assembly: string) {
  const template = deployableIn(assembly);
  // `cdk bootstrap` would have written this.
  const Name = template.Parameters.BootstrapVersion.Default;
  await new SSMClient(moto.config).send(new PutParameterCommand({ Name, Type: 'String', Value: '30' }));
  await call(moto, 'CreateStack', {
    TemplateBody: JSON.stringify(template),
    'Capabilities.member.1': 'CAPABILITY_IAM',
  });

  const members = (await call(moto, 'ListStackResources')).split('<member>');
  const created = new Map(
    members.map((each) => [field(each, 'LogicalResourceId'), field(each, 'PhysicalResourceId') ?? '']),
  );
  return {
    status: field(await call(moto, 'DescribeStacks'), 'StackStatus'),
    resources: Object.entries(template.Resources).map(([id, { Type }]) => ({
      id,
      type: Type,
      physicalId: created.get(id),
    })),
  };
}
export type Deployed = Awaited<ReturnType<typeof deploy>>;
