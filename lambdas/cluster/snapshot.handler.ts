import { stage } from '../runtime/stage.ts';
import { snapshot } from './snapshot.ts';

export const handler = stage<'snapshot'>({ snapshot });
