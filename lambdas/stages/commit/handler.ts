import { stage } from '../../stage/stage.ts';
import { commit, restoreObjects } from './commit.ts';

export const handler = stage<'commit'>({ commit, 'restore-objects': restoreObjects });
