/** Every procedure. The state machine has a state for each of their steps, and the manual a picture of each. */
import type { NodeRecord } from '../run/records.ts';
import { endUnfinishedReplacement, type UnfinishedReplacement } from './control-plane-replacement.ts';
import { onNode } from './nodes.ts';
import { each, expand, phase, titled } from './sequence.ts';
import { PLAN } from './steps.ts';
import { upgrade } from './upgrade.ts';

const rejoinLoadBalancer = onNode<NodeRecord>('rejoin-balancer');

/** A node that a run left half joined, or out of its load balancer, would block the new plan. So a resume first sees to those. */
export const resume = titled<{ unfinishedReplacements: UnfinishedReplacement[]; nodesOutOfService: NodeRecord[] }>(
  'Resume an upgrade',
  phase(
    'prepare',
    each('unfinishedReplacements', endUnfinishedReplacement),
    each('nodesOutOfService', rejoinLoadBalancer),
    'plan',
  ),
);

/** Nothing is stopped until every control-plane node has unpacked the snapshot. */
export const restore = titled<{ controlPlane: NodeRecord[] }>(
  'Restore etcd from a snapshot',
  phase(
    'restore',
    'carry-backups',
    'suspend-scaling',
    'unpack-snapshot',
    'stop-control-plane',
    'restore-etcd',
    'start-control-plane',
    each('controlPlane', rejoinLoadBalancer),
  ),
  phase('wrap-up', 'restore-scaling', 'finish'),
);

export const backup = titled<unknown>(
  'Back up etcd',
  phase('prepare', 'find-control-plane', 'snapshot'),
  phase('wrap-up', 'finish'),
);

export const diagnose = titled<unknown>('Diagnose', phase('prepare', 'diagnose'), phase('wrap-up', 'finish'));

export const PROCEDURES = [upgrade, resume, restore, backup, diagnose];

/** The steps with which a request begins a run of each kind. A plan works out the steps that follow it. */
export const FIRST_STEPS = {
  upgrade: [PLAN],
  plan: [PLAN],
  backup: expand(backup, {}),
  diagnose: expand(diagnose, {}),
};
