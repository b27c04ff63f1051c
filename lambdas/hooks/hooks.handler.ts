import { stage } from '../runtime/stage.ts';
import { callHooksOfStep } from './hooks-step.ts';

export const handler = stage<'hooks'>({ 'call-hooks': callHooksOfStep });
