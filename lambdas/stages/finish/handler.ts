import { stage } from '../../stage/stage.ts';
import { finish } from './finish.ts';

export const handler = stage<'finish'>({ finish });
