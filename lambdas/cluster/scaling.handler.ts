import { stage } from '../runtime/stage.ts';
import { restoreScaling, suspendScaling } from './scaling.ts';

export const handler = stage<'scaling'>({ 'suspend-scaling': suspendScaling, 'restore-scaling': restoreScaling });
