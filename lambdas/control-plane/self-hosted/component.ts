import { manifestsOf } from '../../../core/run/records.ts';
import { decrypt } from '../../clients/store/encryption.ts';
import type { StepContext } from '../../runtime/step.ts';
import { inHand } from '../context.ts';

/** The self-hosted component that a step is about, and its templates. */
export async function componentInHand(context: StepContext) {
  const hand = await inHand(context);
  const [COMPONENT = 'kube-apiserver'] = context.step.components ?? [];
  const { before, after = before } = manifestsOf(hand.node, COMPONENT);
  const readStored = async ({ digest }: typeof before) => decrypt((await hand.records.get('template', digest)).json);
  return { ...hand, COMPONENT, before, after, readStored };
}

export type ComponentInHand = Awaited<ReturnType<typeof componentInHand>>;
