import { stage } from '../../runtime/stage.ts';
import { leave, rejoin } from './balancer.ts';

export const handler = stage<'balancer'>({ 'leave-balancer': leave, 'rejoin-balancer': rejoin });
