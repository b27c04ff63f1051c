import { join } from 'node:path';
import * as z from 'zod';
import { cacheFolder } from '#assets';
import { ROOT } from '../../cdk/assets/bundling.ts';
import { PROCEDURES } from '../../core/procedures/procedures.ts';
import { titleOf } from '../../core/procedures/steps.ts';
import { SIMULATED } from '../../local/simulator/shape.ts';
import { synthesize } from '../../local/synthesis.ts';
import { Template } from '../../local/template.ts';
import { Definition, type Edge, stepsIn, transitionsOf } from './graph.ts';
import { flowchart, type Shape } from './mermaid.ts';
import { pictureOf, titledIn } from './procedures.ts';

export const PAGE = join(ROOT, 'docs/state-machine.md');

const STEPS = 'Steps';
const STEPS_BACK = 'Steps back';

export async function synthesizedDefinition() {
  const template = new Template(await synthesize([SIMULATED], cacheFolder('simulated')), SIMULATED);
  const [machine] = template.all('AWS::StepFunctions::StateMachine', z.object({ DefinitionString: z.string() }));
  return Definition.parse(JSON.parse(machine?.DefinitionString ?? ''));
}

/** The group that each state is drawn in: the steps each way, and the many endings that one Choice picks among. */
function groupsIn(definition: Definition) {
  const groups = new Map<string, string>();
  for (const [name, { states }] of stepsIn(definition))
    for (const state of states) groups.set(state, name.startsWith('Roll back') ? STEPS_BACK : STEPS);
  const isEnd = (name: string) => ['Succeed', 'Fail'].includes(definition.States[name]?.Type ?? '');
  for (const [name, state] of Object.entries(definition.States)) {
    const targets = transitionsOf(name, state).map(({ to }) => to);
    if (targets.every(isEnd)) for (const end of targets) groups.set(end, targets.join(', '));
  }
  return groups;
}

/** The whole definition, in groups. */
function outline(definition: Definition) {
  const groupOf = groupsIn(definition);
  const nodes = new Map<string, Shape>();
  const edges: Edge[] = [];
  // A Set is visited in the order in which it grows, so this goes breadth first.
  const reached = new Set([definition.StartAt]);
  for (const name of reached) {
    const state = definition.States[name];
    if (!state) throw new Error(`The definition leads to "${name}", and has no such state.`);
    const from = groupOf.get(name) ?? name;
    nodes.set(from, from === name ? state.Type : 'Group');
    for (const edge of transitionsOf(from, state)) {
      reached.add(edge.to);
      const to = groupOf.get(edge.to) ?? edge.to;
      const label = from === name && to === edge.to && !edge.isDotted ? edge.label : undefined;
      if (to !== from) edges.push({ ...edge, to, label });
    }
  }
  return flowchart([...nodes], edges);
}

/** One step's own states, and all that they lead to. */
function oneStep(definition: Definition) {
  const { states = [] } = stepsIn(definition).get(titleOf('swap-manifest', 'forward')) ?? {};
  const entries = Object.entries(definition.States);
  const edges = entries.flatMap(([name, state]) => (states.includes(name) ? transitionsOf(name, state) : []));
  const names = new Set([...states, ...edges.map(({ to }) => to)]);
  return flowchart(
    [...names].map((name) => [name, definition.States[name]?.Type ?? 'Task']),
    edges,
  );
}

/** The text of docs/state-machine.md. */
export function pageOf(definition: Definition) {
  const steps = stepsIn(definition);
  const rows = [...steps]
    .filter(([name]) => !name.startsWith('Roll back'))
    .map(([name, { next }]) => `| ${name} | ${next.join(', ')} |`);

  return `# The state machine

\`npm run picture\` draws this page from the synthesized definition, which has ${Object.keys(definition.States).length} states. Names are as in
the Step Functions console. [Architecture](architecture.md) gives the reasons.

## The whole

A box with double sides stands for several states, and two of those hold all ${steps.size} steps. An error takes a dotted arrow.

${outline(definition)}

## One step

Every step is a loop like this one, and is one box in the pictures below.

${oneStep(definition)}

## The procedures

These are drawn from \`core/procedures/\`, as the state machine's transitions are. A run skips a dashed box where it has nothing
to do there, and takes one side of each fork. A box with double sides has a picture of its own, and is repeated for each node,
component or pool. A rollback uses the same sequences, with the old manifests and kubelets, in states named _Roll back: …_.

${titledIn(PROCEDURES)
  .map((sequence) => `### ${sequence.title}\n\n${pictureOf(sequence)}`)
  .join('\n\n')}

## Every transition

Any step may also lead to _Decide how to go on_, and from there an execution may enter any step. A step of a rollback
may be followed by any other, through _Which step back?_.

| Step | May be followed by |
|---|---|
${rows.join('\n')}
`;
}
