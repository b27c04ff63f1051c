import { stage } from '../runtime/stage.ts';
import { drain, returnToService, tidyUp } from './drain-steps.ts';

export const handler = stage<'drain'>({ drain, uncordon: returnToService, 'tidy-up': tidyUp });
