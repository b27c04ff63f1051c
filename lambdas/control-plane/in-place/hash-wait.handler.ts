import { stage } from '../../runtime/stage.ts';
import { waitForHash } from './hash-wait.ts';

export const handler = stage<'hash-wait'>({ 'wait-for-hash': waitForHash });
