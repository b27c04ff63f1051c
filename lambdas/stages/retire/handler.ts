import { stage } from '../../stage/stage.ts';
import { removeReplacement, retire } from './retire.ts';

export const handler = stage<'retire'>({ retire, 'remove-replacement': removeReplacement });
