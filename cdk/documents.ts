import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Lazy, NestedStack } from 'aws-cdk-lib';
import { CfnDocument } from 'aws-cdk-lib/aws-ssm';
import type { Construct } from 'constructs';
import { mapValues } from 'es-toolkit';
import { SCRIPTS } from '#assets';
import {
  CONFIDENTIAL,
  isEncrypted,
  MODES,
  OPERATIONS,
  type Operation,
  PARAMETERS,
  type Parameter,
  ssmName,
} from '../ssm/operations.ts';
import { fewAtATime } from './pacing.ts';

const TIMEOUT_SECONDS = { observation: 120, preparation: 1800, rehearsal: 1800, backup: 1800, change: 1800 };

const read = (path: string) => readFileSync(join(SCRIPTS, path), 'utf8');

/** Replaces each `source` line with the library's text, so that each library appears once, after its dependencies. */
function withLibraries(script: string, included = new Set<string>()): string {
  return script.replace(/^source (\S+)$/gm, (_, path: string) =>
    included.has(path) ? '' : withLibraries(read(path), included.add(path)),
  );
}

/** A top-level shell function, on one line or on several. */
const FUNCTION = /^(\w+)\(\) (?:\{ .*\}|[{(]\n(?:.*\n)*?[})])\n/gm;

/** Repeatedly removes the functions whose names occur nowhere else in the script. */
function withoutUnusedFunctions(script: string): string {
  const shorter = script.replace(FUNCTION, (definition, name: string) =>
    new RegExp(`\\b${name}\\b`).test(script.replace(definition, '')) ? definition : '',
  );
  return shorter === script ? script : withoutUnusedFunctions(shorter);
}

/**
 * An operation's script with its libraries. Comments and unused functions are removed, because all the documents
 * together must fit in CloudFormation's 1 MB template.
 */
function scriptOf(name: Operation) {
  const whole = withLibraries(`${read(`${name}.sh`)}source lib/answering.sh\n`).replace(/^ *(#.*)?\n/gm, '');
  return withoutUnusedFunctions(`${whole}answer as_${OPERATIONS[name].mode} </dev/null`);
}

/**
 * The content of an operation's SSM document. `sources` are the only URLs from which the document will download
 * binaries. A new parameter needs a default, because during a deployment the old Lambdas briefly call the new document.
 */
export function documentContent(name: Operation, sources: string[], defaultSource = sources[0]) {
  const { mode, parameters: own } = OPERATIONS[name];
  const parameters: Parameter[] = [...MODES[mode], ...own, 'DRY_RUN'];
  const constraint = (parameter: Parameter) => {
    if (parameter === 'SOURCE') return { allowedValues: sources, default: defaultSource };
    const allowedPattern = PARAMETERS[parameter];
    return new RegExp(allowedPattern).test('') ? { allowedPattern, default: '' } : { allowedPattern };
  };
  const runCommand = [
    // The SSM agent runs a script with sh, and these scripts need bash.
    "exec bash <<'END_OF_REPLANK_SCRIPT'",
    ...parameters.map((parameter) => `${parameter}='{{ ${ssmName(parameter)} }}'`),
    '[[ -z $DRY_RUN ]] || exit 0',
    `ENCRYPTED='${own.filter(isEncrypted).join(' ')}' CONFIDENTIAL=${CONFIDENTIAL.includes(name) || "''"}`,
    ...scriptOf(name).split('\n'),
    'END_OF_REPLANK_SCRIPT',
  ];
  return {
    schemaVersion: '2.2',
    description: `replank: ${/^# (.*)$/m.exec(read(`${name}.sh`))?.[1]}`,
    parameters: Object.fromEntries(parameters.map((each) => [ssmName(each), { type: 'String', ...constraint(each) }])),
    mainSteps: [
      {
        action: 'aws:runShellScript',
        name: name.replaceAll('-', '_'),
        inputs: { timeoutSeconds: String(TIMEOUT_SECONDS[mode]), runCommand },
      },
    ],
  };
}

/** The SSM documents fill most of CloudFormation's 1 MB limit for a template, so they get a nested stack. */
export function documents(scope: Construct, sources: string[]) {
  const stack = new NestedStack(scope, 'Documents', { suppressTemplateIndentation: true });
  const firstSource = Lazy.string({ produce: () => stack.resolve(sources)[0] });
  const throttle = fewAtATime();
  return mapValues(OPERATIONS, (_, operation) =>
    throttle(
      new CfnDocument(stack, operation, {
        // A generated name would begin with the nested stack's name, which leaves no room for the operation's name.
        name: `replank-${operation}`,
        documentType: 'Command',
        documentFormat: 'JSON',
        targetType: '/AWS::EC2::Instance',
        updateMethod: 'NewVersion',
        content: documentContent(operation, sources, firstSource),
      }),
    ),
  );
}
