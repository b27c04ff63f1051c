import { stage } from '../../stage/stage.ts';
import { launch } from './launch.ts';
import { setImage } from './set-image.ts';

export const handler = stage<'launch'>({ 'set-image': setImage, launch });
