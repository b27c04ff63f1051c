import { stage } from '../../runtime/stage.ts';
import { REPLACING } from './replace.ts';
import { rollPool } from './rollout.ts';

export const handler = stage<'replace'>({ 'replace-pool': rollPool(REPLACING) });
