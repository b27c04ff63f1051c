import { stage } from '../runtime/stage.ts';
import { findControlPlane } from './find-control-plane.ts';
import { plan } from './plan.ts';

export const handler = stage<'plan'>({ plan, 'find-control-plane': findControlPlane });
