/** AWS's delays, in seconds. */
export const DELAYS = {
  /** The time until EC2 lists a new instance. */
  newInstance: 5,
  /** The time until each service's reads show a write. The values differ, so that services can disagree. */
  ec2: 2,
  autoScaling: 3,
  loadBalancing: 0.5,
  /** How long an attached instance is Pending, a new target is initial, and a deregistered target is draining. */
  attaching: 4,
  registering: 1,
  draining: 1,
};
export type Delays = typeof DELAYS;

export const NO_DELAYS = Object.fromEntries(Object.keys(DELAYS).map((name) => [name, 0])) as Delays;

/** Eventual consistency: for a while after a write, reads return the state from before the write. */
export class Lag<Key, View> {
  private readonly past = new Map<Key, { until: number; view: View }[]>();

  constructor(
    private readonly now: () => number,
    private readonly present: (key: Key) => View,
  ) {}

  /** Makes reads return the present state for the next `seconds`. Call this before the write. */
  hold(key: Key, seconds: number, view = () => this.present(key)) {
    const held = (this.past.get(key) ?? []).filter(({ until }) => until > this.now());
    const until = this.now() + seconds * 1000;
    if (until > (held.at(-1)?.until ?? this.now())) this.past.set(key, [...held, { until, view: view() }]);
  }

  read(key: Key) {
    const held = this.past.get(key)?.find(({ until }) => until > this.now());
    return held ? held.view : this.present(key);
  }
}
