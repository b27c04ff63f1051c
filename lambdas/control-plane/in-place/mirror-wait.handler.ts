import { stage } from '../../runtime/stage.ts';
import { waitForMirrors } from './mirror-wait.ts';

export const handler = stage<'mirror-wait'>({ 'wait-for-mirrors': waitForMirrors });
