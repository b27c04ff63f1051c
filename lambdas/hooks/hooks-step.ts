import { hooksAt, NODE_HOOK_POINTS } from '../../core/api/hooks.ts';
import { oldestFirst } from '../../core/procedures/upgrade-facts.ts';
import { StepFailed } from '../../core/run/errors.ts';
import { done, type StepContext, type StepFunction } from '../runtime/step.ts';
import { callHooks } from './hooks.ts';

/** A replacement's name is not known when the steps are planned. It is the youngest control-plane node. */
async function nodeOfStep({ step, records }: StepContext) {
  const isAboutNode = step.hook && NODE_HOOK_POINTS.includes(step.hook);
  return step.node ?? (isAboutNode ? oldestFirst(await records.controlPlane()).at(-1) : undefined);
}

export const callHooksOfStep: StepFunction = async (context) => {
  const { hook, pool, phase } = context.step;
  // In a replacement, `pool` names an Auto Scaling group of the control plane.
  const subject = { node: await nodeOfStep(context), pool: phase === 'replacement' ? undefined : pool };
  if (!hook) throw new StepFailed('The step names no point at which hooks are called.');
  await callHooks(context, hook, subject);
  const names = hooksAt(context.run.settings, hook, subject.pool).map(({ name }) => name);
  return done(names.join(', '));
};
