import { stage } from '../../stage/stage.ts';
import { plan } from './plan.ts';

export const handler = stage<'plan'>({ plan });
