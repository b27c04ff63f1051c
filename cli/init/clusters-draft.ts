import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { ClustersFile, Entry } from '../../cdk/clusters-file.ts';
import { parseInput } from '../../cdk/input/file.ts';
import { decodeText, readBytes } from '../../cdk/input/text.ts';
import { ClusterName } from '../../core/api/cluster-settings.ts';
import { messageOf, Refused } from '../../core/run/errors.ts';
import { schemaText } from '../commands/schema.ts';
import { indent, print, say } from '../terminal.ts';
import type { NewEntry } from './entry.ts';
import { withEntry } from './insertion.ts';
import { encoderOf, writeAtomically } from './writing.ts';

const SCHEMA_FILE = 'clusters.schema.json';
const REMEDY = 'Name a file with --clusters.';

/** A clusters file that may not have any cluster yet. */
const Draft = z.strictObject({ clusters: z.record(ClusterName, Entry).optional() }).nullable();

const emptyFileFor = (path: string) =>
  /\.json$/i.test(path)
    ? `{\n  "$schema": "./${SCHEMA_FILE}",\n  "clusters": {\n  }\n}\n`
    : `# yaml-language-server: $schema=./${SCHEMA_FILE}\nclusters:\n`;

/** Reads the clusters file, or starts a new one in memory. Refuses a cluster name that the file already has. */
export function openDraft(path: string, name: string) {
  if (existsSync(path) && !statSync(path).isFile()) throw new Refused(`${path} is not a regular file. ${REMEDY}`);
  const bytes = existsSync(path) ? readBytes(path, REMEDY) : Buffer.from(emptyFileFor(path));
  const clusters = parseInput(path, decodeText(bytes), Draft)?.clusters ?? {};
  if (Object.hasOwn(clusters, name))
    throw new Refused(`${path} has a cluster "${name}" already. Choose another name, or edit that entry.`);
  return { path, bytes, clusters };
}
type Draft = ReturnType<typeof openDraft>;

/** The text with the entry added, provided that the result is valid and the other clusters are unchanged. */
function verifiedText({ path, bytes, clusters }: Draft, entry: NewEntry) {
  const text = withEntry(decodeText(bytes), entry);
  try {
    const { [entry.name]: added, ...others } = parseInput(path, text, ClustersFile).clusters;
    return added && isDeepStrictEqual(others, clusters) ? text : undefined;
  } catch (error) {
    if (error instanceof Refused) return undefined;
    throw error;
  }
}

/** Adds the entry to the file. If that fails, prints the entry for the user to paste. */
export function addEntry(draft: Draft, entry: NewEntry) {
  const refusal = (cause: string) => {
    print(indent(entry.lines('  ').join('\n')));
    return new Refused(`Could not add to ${draft.path}: ${cause}. Put the entry above under "clusters" yourself.`);
  };
  const encode = encoderOf(draft.bytes);
  if (!encode) throw refusal('it is not valid UTF-8');
  const text = verifiedText(draft, entry);
  if (!text) throw refusal('its layout leaves no safe place for an entry');
  try {
    writeAtomically(draft.path, encode(text));
  } catch (error) {
    throw refusal(messageOf(error));
  }
}

/** Writes the JSON Schema for editors. A failure is only reported, and an unrelated file is never overwritten. */
export function writeSchemaBeside(path: string) {
  const file = join(dirname(path), SCHEMA_FILE);
  try {
    if (existsSync(file) && !(statSync(file).isFile() && readFileSync(file, 'utf8').includes('"replank clusters"')))
      throw new Error('a file or folder that replank did not write has that name');
    writeAtomically(file, `${schemaText('clusters')}\n`);
  } catch (error) {
    say(`Did not write ${file}: ${messageOf(error)}. \`replank schema clusters\` prints it.`);
  }
}
