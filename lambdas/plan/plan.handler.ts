import { stage } from '../runtime/stage.ts';
import { plan } from './plan.ts';

export const handler = stage<'plan'>({ plan });
