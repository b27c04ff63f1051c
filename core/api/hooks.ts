/** Hooks: a user's own Lambda functions and SSM documents, which a run calls at fixed points. */

import { sumBy, uniq } from 'es-toolkit';
import * as z from 'zod';
import { Duration, secondsIn } from '../duration.ts';
import { matching } from './patterns.ts';
import { CONTROL_PLANE } from './pool.ts';

export const HookPoint = z.enum([
  'before-run',
  'after-control-plane',
  'before-drain',
  'after-node-ready',
  'after-canary',
  'after-run',
]);
export type HookPoint = z.infer<typeof HookPoint>;

/** The points at which a hook is called for one node. */
export const NODE_HOOK_POINTS: HookPoint[] = ['before-drain', 'after-node-ready', 'after-canary'];

/** The hooks of one point are called one after another, within a step that may wait for little more than an hour. */
const MAX_SECONDS_AT_A_POINT = 3600;

/** The only parameter that replank passes to a hook's SSM document. */
export const EVENT_PARAMETER = 'Event';

/** The exit code with which a document or a command asks to be called again. It is EX_TEMPFAIL in sysexits.h. */
export const WAIT_EXIT_CODE = 75;

export const Hook = z
  .strictObject({
    name: matching(/^[a-z0-9][a-z0-9-]{0,39}$/, 'a name of up to 40 lower-case letters, digits and dashes').describe(
      'What plans and messages call the hook',
    ),
    at: HookPoint.describe('When the hook is called'),
    lambda: matching(
      /^(arn:[a-z-]+:lambda:[a-z0-9-]+:\d{12}:function:)?[\w-]{1,64}(:[\w$-]{1,128})?$|^\$\{Token\[/,
      'the name or the ARN of a Lambda function',
    )
      .optional()
      .describe('The name or the ARN of a Lambda function in the same region'),
    document: matching(/^(?!AWS)[\w.-]{3,128}$|^\$\{Token\[/, 'the name of an SSM document of your own')
      .optional()
      .describe(`The name of an SSM document with one step, and with the parameter ${EVENT_PARAMETER}`),
    command: z
      .tuple([z.string().min(1)], z.string())
      .optional()
      .describe('With --local: the program to run on this machine, and its arguments'),
    pools: z
      .array(z.string().min(1))
      .min(1)
      .optional()
      .describe('For a hook about a node: the pools, or control-plane, whose nodes it is called for. By default, all'),
    timeout: Duration.refine((text) => secondsIn(text) > 0, 'must be 1m or more')
      .default('10m')
      .describe('How long the hook may keep the run waiting'),
  })
  .superRefine(({ at, lambda, document, command, pools }, context) => {
    const refuse = (key: string, message: string) => context.addIssue({ code: 'custom', path: [key], message });
    if (lambda && document) refuse('document', 'a hook is a Lambda function or a document; remove one of them');
    if (!lambda && !document && !command) refuse('lambda', 'missing; name a Lambda function, a document or a command');
    if (pools && !NODE_HOOK_POINTS.includes(at)) refuse('pools', `a hook at ${at} is about no node; leave this out`);
  });
export type Hook = z.infer<typeof Hook>;

export const Hooks = z
  .array(Hook)
  .max(20)
  .superRefine((hooks, context) => {
    for (const [index, { name, at }] of hooks.entries()) {
      const refuse = (key: string, message: string) =>
        context.addIssue({ code: 'custom', path: [index, key], message });
      const earlier = hooks.slice(0, index);
      if (earlier.some((each) => each.name === name)) refuse('name', `another hook is named ${name}; rename one`);
      const atPoint = hooks.slice(0, index + 1).filter((each) => each.at === at);
      if (sumBy(atPoint, ({ timeout }) => secondsIn(timeout)) > MAX_SECONDS_AT_A_POINT)
        refuse('timeout', `the timeouts of the hooks at ${at} add up to over 1h; shorten them`);
    }
  });

export const hookPointsOf = ({ hooks = [] }: { hooks?: Hook[] }) => uniq(hooks.map(({ at }) => at));

/** The hooks to call at a point, in order. A node that is in no pool belongs to the control plane. */
export const hooksAt = ({ hooks = [] }: { hooks?: Hook[] }, point: HookPoint, pool = CONTROL_PLANE) =>
  hooks.filter(({ at, pools }) => at === point && (!pools || pools.includes(pool)));

/** What a hook is called with. */
export const HookEvent = z.object({
  version: z.literal(1),
  hook: z.string().describe("The hook's name"),
  at: HookPoint,
  idempotencyKey: z.string().describe('The same in every call until the hook has answered continue or fail'),
  deadline: z.iso.datetime().describe("When the hook's timeout ends"),
  cluster: z.string(),
  runId: z.string(),
  kind: z.string().describe('upgrade, roll or renew-certificates'),
  to: z.string().describe('The version that the run is working towards'),
  direction: z.enum(['forward', 'back']).describe('In a rollback, back'),
  node: z.object({ name: z.string(), instanceId: z.string() }).optional(),
  pool: z.string().optional().describe("The node's pool, or control-plane"),
  state: z.string().optional().describe('At after-run: the state in which the run stops'),
});
export type HookEvent = z.infer<typeof HookEvent>;

export const HookAnswer = z.object({ result: z.enum(['continue', 'wait', 'fail']), message: z.string().nullish() });
export type HookAnswer = z.infer<typeof HookAnswer>;
