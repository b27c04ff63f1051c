import type { Component } from '../../../core/kubeadm/components.ts';
import { manifestsOf } from '../../../core/run/records.ts';
import { decrypt } from '../../clients/store/encryption.ts';
import type { StepFunction } from '../../runtime/step.ts';
import { type ControlPlaneContext, controlPlaneStep } from '../context.ts';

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

export const componentStep = (work: (context: ComponentContext) => ReturnType<StepFunction>) =>
  controlPlaneStep((context) => {
    const [COMPONENT = 'kube-apiserver'] = context.step.components ?? [];
    const { before, after = before } = manifestsOf(context.node, COMPONENT);
    const readStored = async ({ digest }: PodTemplate) => decrypt((await context.records.get('template', digest)).json);
    return work({ ...context, COMPONENT, before, after, readStored });
  });
