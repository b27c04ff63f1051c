import { stage } from '../../runtime/stage.ts';
import { setAmi } from './set-ami.ts';

export const handler = stage<'image'>({ 'set-image': setAmi });
