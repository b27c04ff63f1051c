import { join } from 'node:path';
import * as z from 'zod';
import { templateIn } from './assembly.ts';

const CloudFormation = z.object({
  Resources: z.record(
    z.string(),
    z.object({
      Type: z.string(),
      Properties: z.unknown().optional(),
      Metadata: z.record(z.string(), z.unknown()).optional(),
    }),
  ),
});
const Intrinsic = z.union([
  z.strictObject({ Ref: z.string() }),
  z.strictObject({ 'Fn::GetAtt': z.tuple([z.string(), z.string()]) }),
  z.strictObject({ 'Fn::Select': z.tuple([z.number(), z.unknown()]) }),
  z.strictObject({ 'Fn::Split': z.tuple([z.string(), z.unknown()]) }),
  z.strictObject({ 'Fn::Join': z.tuple([z.string(), z.array(z.unknown())]) }),
]);

const NAMED_BY: Record<string, string> = {
  'AWS::Lambda::Function': 'FunctionName',
  'AWS::Events::EventBus': 'Name',
  'AWS::StepFunctions::StateMachine': 'StateMachineName',
};

/** The types whose Ref is their ARN. */
const REF_IS_ARN = ['AWS::StepFunctions::StateMachine', 'AWS::SNS::Topic', 'AWS::SecretsManager::Secret'];

/** The synthesized template. A resource's name is its logical id, unless the template sets a name. */
export class Template {
  private readonly resources: z.infer<typeof CloudFormation>['Resources'];

  constructor(
    private readonly folder: string,
    readonly place: { account: string; region: string },
  ) {
    this.resources = CloudFormation.parse(templateIn(folder)).Resources;
  }

  /** The resources of a type, with the properties that `schema` asks for. */
  all<T>(type: string, schema: z.ZodType<T>) {
    return Object.entries(this.resources)
      .filter(([, { Type }]) => Type === type)
      .map(([id, { Properties, Metadata }]) => ({
        id,
        arn: this.arnOf(id),
        asset: join(this.folder, String(Metadata?.['aws:asset:path'])),
        ...schema.parse(this.resolve(Properties ?? {})),
      }));
  }

  private nameOf(id: string) {
    const { Type, Properties } = this.resources[id] ?? {};
    if (Type === 'AWS::S3::Bucket') return id.toLowerCase();
    const given = Object(Properties)[NAMED_BY[Type ?? ''] ?? ''];
    return typeof given === 'string' ? given : id;
  }

  private arnOf(id: string) {
    const { account, region } = this.place;
    const type = this.resources[id]?.Type;
    const name = this.nameOf(id);
    if (type === 'AWS::Lambda::Function') return `arn:aws:lambda:${region}:${account}:function:${name}`;
    if (type === 'AWS::DynamoDB::Table') return `arn:aws:dynamodb:${region}:${account}:table/${name}`;
    if (type === 'AWS::Events::EventBus') return `arn:aws:events:${region}:${account}:event-bus/${name}`;
    if (type === 'AWS::S3::Bucket') return `arn:aws:s3:::${name}`;
    if (type === 'AWS::SecretsManager::Secret')
      return `arn:aws:secretsmanager:${region}:${account}:secret:${name}-AbCdEf`;
    if (type === 'AWS::IAM::Role') return `arn:aws:iam::${account}:role/${name}`;
    if (type === 'AWS::Lambda::Url') return `http://127.0.0.1/${id}`;
    if (type === 'AWS::StepFunctions::StateMachine') return `arn:aws:states:${region}:${account}:stateMachine:${name}`;
    return `arn:aws:${type?.split('::')[1]?.toLowerCase()}:${region}:${account}:${id}`;
  }

  private refTo(id: string) {
    const { account, region } = this.place;
    const pseudoParameter = { 'AWS::Partition': 'aws', 'AWS::Region': region, 'AWS::AccountId': account }[id];
    const type = this.resources[id]?.Type;
    if (type && REF_IS_ARN.includes(type)) return this.arnOf(id);
    if (type === 'AWS::SQS::Queue') return `http://127.0.0.1/${account}/${id}`;
    return pseudoParameter ?? this.nameOf(id);
  }

  private resolve(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((each) => this.resolve(each));
    if (typeof value !== 'object' || value === null) return value;
    const { data } = Intrinsic.safeParse(value);
    if (!data) return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, this.resolve(each)]));
    if ('Ref' in data) return this.refTo(data.Ref);
    if ('Fn::GetAtt' in data) {
      const [id, attribute] = data['Fn::GetAtt'];
      return attribute.endsWith('Name') ? this.nameOf(id) : this.arnOf(id);
    }
    if ('Fn::Select' in data) return Object(this.resolve(data['Fn::Select'][1]))[data['Fn::Select'][0]];
    if ('Fn::Split' in data) return String(this.resolve(data['Fn::Split'][1])).split(data['Fn::Split'][0]);
    return data['Fn::Join'][1].map((part) => this.resolve(part)).join(data['Fn::Join'][0]);
  }
}

export const idIn = (arnOrUrl: string) => arnOrUrl.split(/[:/]/).at(-1) ?? '';
