import { stage } from '../../stage/stage.ts';
import { prepull } from './prepull.ts';

export const handler = stage<'prepull'>({ prepull });
