import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';

const CloudFormation = z.looseObject({
  Resources: z.record(z.string(), z.looseObject({ Type: z.string() })),
  Outputs: z.record(z.string(), z.looseObject({ Value: z.unknown() })).default({}),
});
const NESTED_OUTPUT = /\{"Fn::GetAtt":\["\w+","Outputs\.(\w+)"\]\}/g;

/** Reads the template of the only stack in a CDK cloud assembly, with its nested stack's resources inlined. */
export function templateIn(folder: string): unknown {
  const read = (file: string) => CloudFormation.parse(JSON.parse(readFileSync(join(folder, file), 'utf8')));
  const files = readdirSync(folder).filter((name) => name.endsWith('.template.json'));
  const isNested = (name: string) => name.endsWith('.nested.template.json');
  const parentFile = files.find((name) => !isNested(name));
  if (!parentFile) throw new Error(`${folder} has no CloudFormation template.`);
  const parent = read(parentFile);
  const nested = files.filter(isNested).map(read);

  const resources = [parent, ...nested].flatMap(({ Resources }) => Object.entries(Resources));
  const Resources = Object.fromEntries(resources.filter(([, { Type }]) => Type !== 'AWS::CloudFormation::Stack'));
  const outputs = new Map(nested.flatMap(({ Outputs }) => Object.entries(Outputs)));
  return JSON.parse(
    JSON.stringify({ ...parent, Resources }).replace(NESTED_OUTPUT, (_, name) =>
      JSON.stringify(outputs.get(name)?.Value),
    ),
  );
}
