import { stage } from '../runtime/stage.ts';
import { checkHealth } from './health-step.ts';

export const handler = stage<'health'>({ 'check-health': checkHealth });
