import { stage } from '../runtime/stage.ts';
import { prepull } from './prepull.ts';

export const handler = stage<'prepull'>({ prepull });
