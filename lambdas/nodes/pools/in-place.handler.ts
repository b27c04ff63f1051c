import { stage } from '../../runtime/stage.ts';
import { IN_PLACE } from './in-place.ts';
import { rollPool } from './rollout.ts';

export const handler = stage<'in-place'>({ 'upgrade-pool': rollPool(IN_PLACE) });
