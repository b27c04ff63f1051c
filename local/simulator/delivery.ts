import { digestOf } from '../../core/kubeadm/manifest.ts';
import type { Shape } from './shape.ts';

/**
 * How Run Command delivers: a command takes 2 to 3 s to reach its node, and 1 in 100 is lost when it is first sent.
 * The seed and a command's place in its run decide. A count of all commands would not do, since the number of polls
 * depends on the machine's load, and a seed must lose the same commands every time.
 */
export class Delivery {
  sent = 0;
  lost = 0;
  private readonly timesSent = new Map<string, number>();
  /** By node: the segment and step of the latest command that named them. A read-only command names neither. */
  private readonly positions = new Map<string, string>();

  of(shape: Shape, node: string, operation: string, { RUN, OPERATION }: Partial<Record<string, string>>) {
    if (OPERATION) this.positions.set(node, OPERATION.split('-', 2).join('-'));
    const place = `${node} ${this.positions.get(node)} ${operation}`;
    const times = this.timesSent.get(`${RUN} ${place}`) ?? 0;
    this.timesSent.set(`${RUN} ${place}`, times + 1);
    const { seed = 1, controlPlanes, workers } = shape;
    const chance = Buffer.from(digestOf(`${seed} ${controlPlanes} ${workers} ${place} ${times}`), 'hex');
    const isLost = times === 0 && chance.readUInt16BE(1) % 100 === 0;
    this.sent++;
    if (isLost) this.lost++;
    return { seconds: 2 + chance.readUInt8(0) / 255, isLost };
  }
}
