import { stage } from '../runtime/stage.ts';
import { restoreObjects, uploadConfiguration } from './upload-configuration.ts';

export const handler = stage<'commit'>({ commit: uploadConfiguration, 'restore-objects': restoreObjects });
