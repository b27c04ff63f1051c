import { Refused } from '../../core/run/errors.ts';
import { forReading } from '../deployment.ts';
import { clusterNamed, type Options } from '../invocation.ts';
import { lastBackupOf } from '../run/earlier-runs.ts';
import { headlineOf } from '../run/headline.ts';
import { beforeAnyRun } from '../run/next.ts';
import { colourOf, describeLastBackup, describeNext, screenOf } from '../run/screen.ts';
import { summaryOf } from '../run/summary.ts';
import { withSession } from '../session.ts';
import { indent, print, printJson } from '../terminal.ts';

/** The screen size to assume when standard output is not a terminal. */
const DEFAULT_SIZE = { columns: 120, rows: 40 };

export async function statusCommand(name: string, options: Options & { selector?: string }) {
  if (options.selector !== undefined) throw new Refused('Name a cluster or give --selector, and not both.');
  const { account, region } = clusterNamed(name, options);

  return withSession(name, options, async (session) => {
    const run = await session.runs.lastOf(name);
    if (!run) {
      const next = beforeAnyRun(name, options);
      const lastBackup = await lastBackupOf(session.runs, name);
      const backup = describeLastBackup({ lastBackup }, new Date(session.now()).toISOString());
      if (options.output === 'json') printJson({ cluster: name, account, region, state: 'none', lastBackup, next });
      else
        print(
          `${name} has had no run${backup ? ` but backups, and ${backup}` : ''}.\n\nNext:\n${indent(describeNext(next))}`,
        );
      return 0;
    }
    const summary = await summaryOf(forReading(session, session.isHost), run, options);
    if (options.output === 'json') {
      printJson({ ...summary, account, region });
      return 0;
    }
    const size = {
      columns: process.stdout.columns || DEFAULT_SIZE.columns,
      rows: process.stdout.rows || DEFAULT_SIZE.rows,
    };
    const headline = headlineOf(run, summary, options.ssh ? 'over ssh' : `in ${account} ${region}`);
    print(headline, colourOf(summary));
    const rows = size.rows - Math.floor((headline.length - 1) / size.columns);
    print(screenOf(summary, new Date(session.now()).toISOString(), { ...size, rows }));
    return 0;
  });
}
