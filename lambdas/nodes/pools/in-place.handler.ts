import { stage } from '../../runtime/stage.ts';
import { IN_PLACE } from './in-place.ts';
import { roll } from './rollout.ts';

export const handler = stage<'in-place'>({ 'upgrade-pool': roll(IN_PLACE) });
