import { setImmediate } from 'node:timers/promises';
import { connect } from './api.ts';
import { clients } from './clients.ts';

const WRITES_A_SECOND = 5;
/** With no acknowledgement for longer than this, the API counts as down. */
const SILENCE_MS = 1000;
const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';

/** Writes through the load balancer at a fixed rate, with each kind of client in turn, until it is stopped. */
export function startWriter(onFailure: (client: string, error: Error) => void) {
  const all = clients();
  const batch = Date.now();
  const writes: Promise<string | undefined>[] = [];
  let [heardAt, downMs] = [performance.now(), 0];
  function hear() {
    const silence = performance.now() - heardAt;
    if (silence > SILENCE_MS) downMs += silence;
    heardAt += silence;
  }
  async function write(number: number) {
    const [name, [client, ask]] = [`write-${batch}-${number}`, all[number % all.length]];
    // Node.js runs its timers before it reads its sockets, and would write to one whose end has arrived already.
    await setImmediate();
    try {
      await ask(CONFIG_MAPS, { metadata: { name, labels: { writer: 'bench' } } });
      hear();
      return name;
    } catch (error) {
      return void onFailure(client, error);
    }
  }
  const timer = setInterval(() => writes.push(write(writes.length)), 1000 / WRITES_A_SECOND);

  return async () => {
    clearInterval(timer);
    hear();
    const acknowledged = (await Promise.all(writes)).filter((name) => name !== undefined);
    const stored = new Set(
      JSON.parse(await connect()(`${CONFIG_MAPS}?labelSelector=writer`)).items.map(({ metadata }) => metadata.name),
    );
    return {
      writes: writes.length,
      failedWrites: writes.length - acknowledged.length,
      lostWrites: acknowledged.filter((name) => !stored.has(name)).length,
      downSeconds: Math.round(downMs / 100) / 10,
    };
  };
}
