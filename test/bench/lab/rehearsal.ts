/** The time and memory of one node's rehearsal, as the number of stored objects grows. */
import { setTimeout as sleep } from 'node:timers/promises';
import { range } from 'es-toolkit';
import { keyCountsIn } from '../../../core/rehearsal/verdict.ts';
import { operator } from '../../contract/subject.ts';
import { down } from '../../lab/down.ts';
import { deliver, etcdctl, shell } from '../../lab/probes/cluster.ts';
import { rehearsalParameters } from '../../lab/probes/rehearsal.ts';
import { BINARIES } from '../../lab/registration.ts';
import { up } from '../../lab/up.ts';
import { storeObjects } from './stored-objects.ts';

const SIZES = [0, 10_000, 100_000];

const WATCH_MEMORY = `file=/sys/fs/cgroup/memory/replank-rehearsal-*/memory.max_usage_in_bytes
  until [ -e $file ]; do sleep 0.2; done; while now=$(cat $file); do most=$now; sleep 0.2; done; echo $most`;

export async function rehearsal(say: (text: string) => void) {
  try {
    await up({ controlPlanes: 1, workers: 0 }, say);
    const run = operator({ deliver, binaries: BINARIES });
    const parameters = await rehearsalParameters('cp1');
    await run('cp1', 'rehearse', parameters);
    const figures = [];
    for (const [index, size] of SIZES.entries()) {
      await storeObjects(range(SIZES[index - 1] ?? 0, size));
      await sleep(size / 5);
      const [memory, since] = [shell('cp1', WATCH_MEMORY), performance.now()];
      const report = await run('cp1', 'rehearse', parameters);
      const seconds = Math.round(performance.now() - since) / 1000;
      const faults = report.facts.filter(
        (each) => each.fact === 'template' || /exited|stalled|killed|failed|not-/.test(each.state),
      );
      const { stored, accounted } = keyCountsIn(report);
      if (report.failure || faults.length > 0 || stored !== accounted)
        throw new Error(`The rehearsal was not clean: ${report.failure} ${JSON.stringify(faults.slice(0, 3))}`);
      const { dbSize } = JSON.parse(await etcdctl('cp1', 'endpoint status -w json'))[0].Status;
      figures.push({
        objects: accounted,
        databaseMiB: dbSize >> 20,
        seconds,
        peakMiB: Math.round(Number(await memory) / 2 ** 20),
      });
      say(JSON.stringify(figures.at(-1)));
    }
    return figures;
  } finally {
    await down();
  }
}
