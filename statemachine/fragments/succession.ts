import type { StepKind } from '../../core/procedures/steps.ts';
import type { Fragment } from './edges.ts';

export const SUCCESSION_START: StepKind[] = ['launch-member', 'drain', 'remove-member'];

/** Control-plane nodes replaced by new instances: up and then down, or down and then up. */
export const succession = (afterAll: StepKind[]): Fragment => ({
  'set-image': SUCCESSION_START,
  'launch-member': ['join-member'],
  'join-member': ['await-member'],
  'await-member': ['drain', 'check-health'],
  drain: ['leave-balancer'],
  'leave-balancer': ['remove-member'],
  'remove-member': ['retire-member'],
  'retire-member': ['launch-member', 'check-health'],
  'check-health': [...SUCCESSION_START, ...afterAll],
});
