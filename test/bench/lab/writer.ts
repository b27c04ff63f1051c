import { connect } from './api.ts';

const WRITES_A_SECOND = 5;
/** With no acknowledgement for longer than this, the API counts as down. */
const SILENCE_MS = 1000;
const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';

/** Writes through the load balancer at a fixed rate, however long each write takes, until it is stopped. */
export function startWriter(onFailure: (error: Error) => void) {
  const ask = connect();
  const writes: Promise<string | undefined>[] = [];
  let [heardAt, downMs] = [performance.now(), 0];
  function hear() {
    const silence = performance.now() - heardAt;
    if (silence > SILENCE_MS) downMs += silence;
    heardAt += silence;
  }
  const timer = setInterval(() => {
    const name = `write-${writes.length}`;
    writes.push(
      ask(CONFIG_MAPS, { metadata: { name } }).then(
        () => {
          hear();
          return name;
        },
        (error) => void onFailure(error),
      ),
    );
  }, 1000 / WRITES_A_SECOND);

  return async () => {
    clearInterval(timer);
    hear();
    const acknowledged = (await Promise.all(writes)).filter((name) => name !== undefined);
    const stored = new Set(JSON.parse(await ask(CONFIG_MAPS)).items.map(({ metadata }) => metadata.name));
    return {
      writes: writes.length,
      failedWrites: writes.length - acknowledged.length,
      lostWrites: acknowledged.filter((name) => !stored.has(name)).length,
      downSeconds: Math.round(downMs / 100) / 10,
    };
  };
}
