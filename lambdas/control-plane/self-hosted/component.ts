import type { Component } from '../../../core/kubeadm/components.ts';
import { manifestsOf } from '../../../core/run/records.ts';
import { decrypt } from '../../clients/store/encryption.ts';
import type { StepContext } from '../../runtime/step.ts';
import { type ControlPlaneContext, loadControlPlane } from '../context.ts';

interface PodTemplate {
  image: string;
  digest: string;
}

/** The context of a step on one self-hosted component. */
export interface ComponentContext extends ControlPlaneContext {
  COMPONENT: Component;
  before: PodTemplate;
  after: PodTemplate;
  /** Returns the template's JSON, as the plan stored it. */
  readStored(template: PodTemplate): Promise<string>;
}

export async function loadComponentContext(stepContext: StepContext): Promise<ComponentContext> {
  const context = await loadControlPlane(stepContext);
  const [COMPONENT = 'kube-apiserver'] = stepContext.step.components ?? [];
  const { before, after = before } = manifestsOf(context.node, COMPONENT);
  const readStored = async ({ digest }: PodTemplate) => decrypt((await context.records.get('template', digest)).json);
  return { ...context, COMPONENT, before, after, readStored };
}
