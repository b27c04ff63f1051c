import type { StepKind } from '../../core/procedures/steps.ts';
import { CONTROL_PLANE_START, controlPlane } from './control-plane.ts';
import { merge } from './edges.ts';
import { KUBELETS, NODES_START, pools } from './nodes.ts';
import { RESTORE } from './restore.ts';
import { DAEMON_SET_START, selfHosted } from './self-hosted.ts';
import { SUCCESSION_START, succession } from './succession.ts';

const AFTER_COMMIT: StepKind[] = ['upgrade-addon', ...NODES_START];

export const FORWARD = merge(
  {
    diagnose: ['finish'],
    plan: ['prepull', 'finish'],
    prepull: ['snapshot', 'suspend-scaling'],
    snapshot: ['issue-certificates', 'suspend-scaling'],
    'issue-certificates': ['suspend-scaling'],
    'suspend-scaling': [...CONTROL_PLANE_START, ...DAEMON_SET_START, 'commit', 'upgrade-addon', ...NODES_START],
  },
  // A run that is resumed.
  { 'discard-member': ['rejoin-balancer', 'plan'], 'retire-member': ['rejoin-balancer', 'plan'] },
  { 'rejoin-balancer': ['plan'], plan: ['carry-backups', 'verify', 'restore-scaling'], 'carry-backups': ['prepull'] },
  controlPlane(['check-health']),
  selfHosted(['check-health']),
  { 'check-health': [...CONTROL_PLANE_START, ...DAEMON_SET_START, 'wait-for-hash', 'wait-for-mirrors'] },
  { 'stop-api-server': ['snapshot-member'], 'snapshot-member': ['upgrade-etcd'] },
  {
    'wait-for-mirrors': ['commit', 'verify'],
    commit: [...SUCCESSION_START, ...AFTER_COMMIT],
    'upgrade-addon': AFTER_COMMIT,
  },
  succession(AFTER_COMMIT),
  KUBELETS,
  pools('verify'),
  RESTORE,
  { verify: ['plan', 'restore-scaling'], 'restore-scaling': ['finish'] },
);
