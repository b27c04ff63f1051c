/** Everything that a stack says or keeps, by place, to be searched for a canary. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { constants, gunzipSync } from 'node:zlib';
import { signerOf } from '../../local/endpoint.ts';
import type { startStack } from '../../local/stack.ts';
import { tap } from '../sweep/tap.ts';

export type Places = Record<string, string[]>;

/** The credential has to be in the call to the relay, and in the secret. AWS keeps neither payload. */
export const CARRIERS = ['lambda', 'secretsmanager'];

export class Recording {
  readonly places: Places = {};

  note(place: string, said: unknown) {
    this.places[place] ??= [];
    this.places[place].push(typeof said === 'string' ? said : JSON.stringify(said));
  }

  /** Records each call of a function and its answer, under the name of the service. */
  gateway = tap((request, body, reply) => {
    const place = signerOf(request).service ?? 'kubernetes';
    this.note(place, `${request.method} ${request.url} ${body}`);
    if (reply) this.note(place, String(reply));
  });

  listenTo({ onState, onEvent }: Pick<Awaited<ReturnType<typeof startStack>>, 'onState' | 'onEvent'>) {
    onState((state) => this.note('execution state', state));
    onEvent((event) => this.note('bus', event));
  }

  readFilesIn(folder: string) {
    for (const file of ['functions.log', 'dead-letters.jsonl'])
      this.note(file, readFileSync(join(folder, file), { encoding: 'utf8', flag: 'a+' }));
  }
}

function decoded(base64: string) {
  const bytes = Buffer.from(base64, 'base64');
  // A piece of an answer that SSM had to cut is read as far as it goes.
  return (base64.startsWith('H4sI') ? gunzipSync(bytes, { finishFlush: constants.Z_SYNC_FLUSH }) : bytes).toString(
    'latin1',
  );
}

/** As it is, or inside base64 that is wrapped, gzipped, begun in the middle of a word, or itself in base64. */
export function holds(text: string, canary: string, depth = 2): boolean {
  if (text.includes(canary)) return true;
  const words = depth > 0 ? (text.replace(/\\+n|\n/g, '').match(/[A-Za-z0-9+/]{20,}/g) ?? []) : [];
  return words.some((word) => [0, 1, 2, 3].some((skip) => holds(decoded(word.slice(skip)), canary, depth - 1)));
}

/** The names of the places where a canary is. */
export const placesWith = (places: Places, canary: string) =>
  Object.keys(places)
    .filter((place) => [...new Set(places[place])].some((text) => holds(text, canary)))
    .sort();
