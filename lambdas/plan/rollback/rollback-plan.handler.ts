import { stage } from '../../runtime/stage.ts';
import { planRollback } from './plan-rollback.ts';

export const handler = stage<'rollback-plan'>({ 'plan-rollback': planRollback });
