import { stage } from '../runtime/stage.ts';
import { carryBackups } from './copy-backups.ts';

export const handler = stage<'backups'>({ 'carry-backups': carryBackups });
