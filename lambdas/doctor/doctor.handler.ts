import { stage } from '../runtime/stage.ts';
import { diagnose } from './doctor.ts';

export const handler = stage<'doctor'>({ diagnose });
