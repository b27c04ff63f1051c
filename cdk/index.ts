export { HookEvent } from '../core/api/hooks.ts';
export { OperatorActionEvent as OrderEvent } from '../core/api/operator-actions.ts';
export { UpgradeRequest, UpgradeRequestedEvent } from '../core/api/request.ts';
export { StateChangedEvent } from '../core/api/state-changes.ts';
export type { ClusterProps, GrantProps, ReplankProps } from './props.ts';
export { Replank } from './replank.ts';
