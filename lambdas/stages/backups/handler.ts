import { stage } from '../../stage/stage.ts';
import { carryBackups } from './backups.ts';

export const handler = stage<'backups'>({ 'carry-backups': carryBackups });
