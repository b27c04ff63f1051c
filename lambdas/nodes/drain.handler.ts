import { stage } from '../runtime/stage.ts';
import { cleanUp, drain, returnToService } from './drain-steps.ts';

export const handler = stage<'drain'>({ drain, uncordon: returnToService, 'tidy-up': cleanUp });
