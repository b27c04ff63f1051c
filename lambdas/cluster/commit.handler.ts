import { stage } from '../runtime/stage.ts';
import { commit, restoreObjects } from './upload-configuration.ts';

export const handler = stage<'commit'>({ commit, 'restore-objects': restoreObjects });
