import { stage } from '../../stage/stage.ts';
import { drain, returnToService } from './drain.ts';

export const handler = stage<'drain'>({ drain, uncordon: returnToService });
