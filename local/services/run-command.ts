import * as z from 'zod';
import { ServiceError } from '../service-error.ts';
import type { Template } from '../template.ts';
import { action, type JsonService } from './json-service.ts';
import { pager } from './paging.ts';

/** The size limit of a document together with its parameters. */
const MAX_BYTES = 65_536;
/** Run Command is eventually consistent: for one command in this many, the first status query finds nothing. */
const LATE_EVERY = 5;

export interface ScriptResult {
  /** Absent if the script did not reach the node, or if its exit was not observed. */
  exitCode?: number;
  stdout: string;
  stderr: string;
  /** The command was never delivered. SSM reports that only after the document's timeout, too late to be of use. */
  staysPending?: boolean;
}

export interface Command {
  /** A script for sh, to run as root. */
  script: string;
  timeoutSeconds: number;
  /** The document step and the parameters that the script was made from. Absent in a connectivity check. */
  source?: { step: string; parameters: Record<string, string | undefined> };
}

/** The local replacement for the SSM agent. */
export type Agent = (instanceId: string, command: Command) => Promise<ScriptResult>;

const Content = z.object({
  parameters: z.record(
    z.string(),
    z.object({
      allowedPattern: z.string().optional(),
      allowedValues: z.array(z.string()).optional(),
      default: z.string().optional(),
    }),
  ),
  mainSteps: z.tuple([
    z.object({
      name: z.string(),
      inputs: z.object({ timeoutSeconds: z.coerce.number(), runCommand: z.array(z.string()) }),
    }),
  ]),
});

/** A document's script with its parameters checked and pasted in, as SSM does it. */
export function scriptFor(content: unknown, given: Record<string, string | undefined>) {
  const { parameters, mainSteps } = Content.parse(content);
  const [{ name: step, inputs }] = mainSteps;
  const valueFor = (name: string) => given[name] ?? parameters[name]?.default;
  for (const name of new Set([...Object.keys(parameters), ...Object.keys(given)])) {
    const { allowedPattern, allowedValues } = parameters[name] ?? {};
    const value = valueFor(name);
    const allowed =
      value !== undefined &&
      (allowedValues?.includes(value) || (allowedPattern && new RegExp(allowedPattern).test(value)));
    if (!allowed)
      throw new ServiceError('InvalidParameters', `The parameter ${name} is missing, unknown or not allowed`);
  }
  const script = inputs.runCommand.join('\n').replace(/\{\{ (\w+) \}\}/g, (_, name: string) => valueFor(name) ?? '');
  return { script: `${script}\n`, timeoutSeconds: inputs.timeoutSeconds, source: { step, parameters: given } };
}

const UNFINISHED = { Status: 'InProgress', ResponseCode: -1, StandardOutputContent: '', StandardErrorContent: '' };

/** Truncates output by bytes, as the SSM agent does. */
function truncate(text: string, bytes: number, suffix: string) {
  const whole = Buffer.from(text);
  return whole.length > bytes ? whole.subarray(0, bytes - suffix.length) + suffix : text;
}

/** Like the SSM agent, reports a killed script as timed out, and appends a line to the error output of a failure. */
function invocationOf({ exitCode, stdout, stderr, staysPending }: ScriptResult) {
  if (staysPending) return { ...UNFINISHED, Status: 'Pending' };
  const Status = { 0: 'Success', 137: 'TimedOut' }[exitCode ?? -1] ?? 'Failed';
  const error = exitCode ? `${stderr}\nfailed to run commands: exit status ${exitCode}` : stderr;
  return {
    Status,
    StatusDetails: exitCode === undefined ? `Undeliverable: ${stderr.trim().slice(-300)}` : Status,
    ResponseCode: exitCode ?? -1,
    StandardOutputContent: truncate(stdout, 24_000, '--output truncated--'),
    StandardErrorContent: truncate(error, 8000, '--error truncated--'),
  };
}

/** Run Command, for the stack's own documents and for `others`, which are given by name. */
export function runCommand(template: Template, agent: Agent, others?: Map<string, unknown>): JsonService {
  const documents = template.all('AWS::SSM::Document', z.object({ Content: z.unknown() }));
  const invocations = new Map<string, object>();
  const late = new Set<string>();
  /** The instances that the last command or connectivity check reached. */
  const connected = new Set<string>();
  const pageOf = pager();

  function contentOf(name: string) {
    const content = documents.find(({ id }) => id === name)?.Content ?? others?.get(name);
    if (!content) throw new ServiceError('InvalidDocument', `Document with name ${name} does not exist.`);
    return content;
  }

  async function deliver(instanceId: string, command: Command) {
    const result = await agent(instanceId, command);
    connected[result.exitCode === undefined ? 'delete' : 'add'](instanceId);
    return result;
  }
  const ping = async (instanceId: string) =>
    (await deliver(instanceId, { script: 'true\n', timeoutSeconds: 12 })).exitCode === 0;

  return {
    SendCommand: action(
      {
        InstanceIds: z.array(z.string()).max(50),
        DocumentName: z.string(),
        Parameters: z.record(z.string(), z.tuple([z.string()])),
        TimeoutSeconds: z.int().min(30).max(2_592_000).optional(),
        Comment: z.string().max(100).optional(),
      },
      async ({ InstanceIds, DocumentName, Parameters }) => {
        const content = contentOf(DocumentName);
        if (Buffer.byteLength(JSON.stringify([content, Parameters])) > MAX_BYTES)
          throw new ServiceError('MaxDocumentSizeExceeded', 'The document and its parameters exceed 64 KB');
        const given = Object.fromEntries(Object.entries(Parameters).map(([name, [value]]) => [name, value]));
        const command = scriptFor(content, given);
        for (const instanceId of InstanceIds) {
          if (!connected.has(instanceId) && !(await ping(instanceId)))
            throw new ServiceError('InvalidInstanceId', `Instances [[${instanceId}]] not in a valid state`);
        }
        const CommandId = crypto.randomUUID();
        for (const instanceId of InstanceIds) {
          const key = `${CommandId} ${instanceId}`;
          if (invocations.size % LATE_EVERY === 0) late.add(key);
          invocations.set(key, UNFINISHED);
          deliver(instanceId, command).then((result) => invocations.set(key, invocationOf(result)));
        }
        return { Command: { CommandId } };
      },
    ),
    GetDocument: action({ Name: z.string(), DocumentFormat: z.literal('JSON') }, ({ Name }) => ({
      Content: JSON.stringify(contentOf(Name)),
    })),
    GetCommandInvocation: action({ CommandId: z.string(), InstanceId: z.string() }, ({ CommandId, InstanceId }) => {
      const key = `${CommandId} ${InstanceId}`;
      const invocation = invocations.get(key);
      if (!invocation || late.delete(key)) throw new ServiceError('InvocationDoesNotExist', CommandId);
      return invocation;
    }),
    DescribeInstanceInformation: action(
      {
        Filters: z.tuple([z.object({ Key: z.literal('InstanceIds'), Values: z.array(z.string()).min(1).max(100) })]),
        MaxResults: z.int().min(5).max(50).default(10),
        NextToken: z.string().optional(),
      },
      async ({ Filters: [{ Values }], MaxResults, NextToken }) => {
        const { items, next } = pageOf(Values, MaxResults, NextToken);
        const pings = items.map(async (InstanceId) => ({
          InstanceId,
          PingStatus: (await ping(InstanceId)) ? 'Online' : 'ConnectionLost',
        }));
        return { InstanceInformationList: await Promise.all(pings), NextToken: next };
      },
    ),
  };
}
