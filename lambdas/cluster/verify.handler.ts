import { stage } from '../runtime/stage.ts';
import { verify } from './verify.ts';

export const handler = stage<'verify'>({ verify });
