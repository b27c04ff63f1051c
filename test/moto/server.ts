import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { pythonWithMoto } from './install.ts';

/** Starts moto on a free port of loopback, for one account. Its Lambda tasks go to `lambdaPort`. */
export async function startMoto({ account, region }: { account: string; region: string }, lambdaPort: number) {
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  const child = spawn(await pythonWithMoto(), ['-I', '-m', 'moto.server', '--host', '127.0.0.1', '--port', '0'], {
    stdio: ['ignore', 'ignore', 'pipe'],
    env: {
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_ENDPOINT_URL: `http://127.0.0.1:${lambdaPort}`,
      AWS_EC2_METADATA_DISABLED: 'true',
      MOTO_ACCOUNT_ID: account,
      // moto takes this for its own port, and invokes functions there.
      MOTO_PORT: String(lambdaPort),
      // The bundles run in the local stack, so none is uploaded.
      VALIDATE_LAMBDA_S3: 'false',
    },
  });
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  const closed = once(child, 'close');

  let log = '';
  const endpoint = await new Promise<string>((resolve, reject) => {
    child.stderr.on('data', (chunk) => {
      log += chunk;
      const [, url] = /Running on (http:\/\/127\.0\.0\.1:\d+)\s/.exec(log) ?? [];
      if (url) resolve(url);
    });
    closed.then(() => reject(new Error(`moto exited:\n${log}`)), reject);
  });

  return {
    config: { endpoint, region, credentials },
    /** The end of moto's log, where it says why it answered 500, a moment after it has. */
    lastLines: () => sleep(500).then(() => log.split('\n').slice(-30).join('\n')),
    async close() {
      kill();
      process.off('exit', kill);
      await closed;
    },
  };
}
export type Moto = Awaited<ReturnType<typeof startMoto>>;
