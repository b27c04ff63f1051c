import { stage } from '../../runtime/stage.ts';
import { REPLACING } from './replace.ts';
import { roll } from './rollout.ts';

export const handler = stage<'replace'>({ 'replace-pool': roll(REPLACING) });
