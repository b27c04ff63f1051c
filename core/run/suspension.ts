import type { RecordOf } from './records.ts';
/** The Auto Scaling processes that a run has suspended on one group. */
export type Suspension = RecordOf<'suspension'>;

export const isOutstanding = ({ resumed, processes }: Suspension) => !resumed && processes.length > 0;

export const describeSuspension = ({ group, processes, keptBecause }: Suspension) =>
  `${processes.join(', ')} ${processes.length === 1 ? 'stays' : 'stay'} suspended on the Auto Scaling group ${group}${keptBecause ? `, since ${keptBecause}` : ''}.`;
