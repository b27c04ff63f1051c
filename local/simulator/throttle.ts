import type { VirtualClock } from '../virtual-clock.ts';

/** Token buckets: a burst size and a refill rate per second. EC2's are documented. The others are low guesses. */
const BUCKETS: [RegExp, burst: number, rate: number][] = [
  [/^RunInstances$/, 5, 2],
  [/^(Describe(Instances|Images|LaunchTemplateVersions)|TerminateInstances)$/, 100, 20],
  [/AutoScaling|^(AttachInstances|SetInstanceProtection|\w+Processes)$/, 40, 10],
  [/^SendCommand$/, 3, 3],
  [/^GetCommandInvocation$/, 5, 5],
  [/^DescribeInstanceInformation$/, 5, 5],
];

/** Counts calls to AWS, and throttles those that exceed the rate limits. */
export class Throttle {
  calls = 0;
  refused = 0;

  private readonly buckets = new Map<RegExp, { tokens: number; at: number }>();

  constructor(private readonly clock: VirtualClock) {}

  admits = (action: string) => {
    this.calls++;
    const [actions, burst = 0, rate = 0] = BUCKETS.find(([each]) => each.test(action)) ?? [];
    if (!actions) return true;
    const at = this.clock.now();
    const last = this.buckets.get(actions) ?? { tokens: burst, at };
    const tokens = Math.min(burst, last.tokens + ((at - last.at) / 1000) * rate);
    this.buckets.set(actions, { tokens: tokens >= 1 ? tokens - 1 : tokens, at });
    if (tokens < 1) this.refused++;
    return tokens >= 1;
  };
}
