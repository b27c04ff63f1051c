import { stage } from '../runtime/stage.ts';
import { copyBackups } from './copy-backups.ts';

export const handler = stage<'backups'>({ 'carry-backups': copyBackups });
