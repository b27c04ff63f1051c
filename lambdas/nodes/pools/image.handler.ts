import { stage } from '../../runtime/stage.ts';
import { setImage } from './set-ami.ts';

export const handler = stage<'image'>({ 'set-image': setImage });
