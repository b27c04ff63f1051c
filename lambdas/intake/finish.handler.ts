import { stage } from '../runtime/stage.ts';
import { finish } from './finish.ts';

export const handler = stage<'finish'>({ finish });
