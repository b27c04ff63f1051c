import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { CARRIERS, type Places, placesWith } from '../../security/recording.ts';
import { kubectl, onHub, replank } from '../commands.ts';
import { down } from '../down.ts';
import { CLUSTER, STATE, TO } from '../layout.ts';
import { get, kubeadmConfig, nodeStates, setKubeadmConfig, shell } from '../probes/cluster.ts';
import { doctor, order, plan, requested, withSetting } from '../probes/replank.ts';
import { editManifest } from '../probes/staging.ts';
import { KUBECONFIG } from '../registration.ts';
import { typescript } from '../servers/start.ts';
import { up } from '../up.ts';
import { setUserData } from '../user-data.ts';

const RECORD = `${STATE}/recording.json`;
const PAGE = `${STATE}/report.html`;
const IN_A_SECRET = `canary-${crypto.randomUUID()}`;

/** Each is the password in a URL: in a manifest that was edited by hand, in kubeadm-config, and in the request. */
const [IN_A_MANIFEST, IN_KUBEADM_CONFIG, IN_A_REQUEST] = [1, 2, 3].map(() => crypto.randomUUID());
const urlWith = (password?: string) => `http://user:${password}@127.0.0.1:1`;

beforeAll(() => up({ controlPlanes: 1, workers: 1 }));
afterAll(down);

/** The secret halves of the bootstrap tokens that replank has made, while they last. */
async function joinTokens() {
  const { items } = await get(
    '--namespace=kube-system',
    'secrets',
    '--field-selector=type=bootstrap.kubernetes.io/token',
  );
  return (items as { data: Record<string, string> }[])
    .filter(({ data }) => atob(data.description ?? '').startsWith('replank run'))
    .map(({ data }) => atob(data['token-secret'] ?? ''));
}

test('no credential, join token, Secret or password shows in a run that fails to join a worker, or in its resume', async () => {
  await kubectl(['create', 'secret', 'generic', 'canary', `--from-literal=password=${IN_A_SECRET}`]);
  await withSetting(['pools', 'workers', 'join'], 'replank');
  await editManifest('cp1', 'kube-scheduler', (spec) => {
    spec.containers[0].env = [{ name: 'FTP_PROXY', value: urlWith(IN_A_MANIFEST) }];
  });
  const extraEnvs = [{ name: 'FTP_PROXY', value: urlWith(IN_KUBEADM_CONFIG) }];
  await editManifest('cp1', 'kube-controller-manager', (spec) => {
    spec.containers[0].env = extraEnvs;
  });
  await setKubeadmConfig(stringify({ ...(await kubeadmConfig()), controllerManager: { extraEnvs } }));
  const request = {
    to: TO,
    configuration: {
      apiServer: {
        extraArgs: { 'api-audiences': `https://kubernetes.default.svc.cluster.local,${urlWith(IN_A_REQUEST)}` },
      },
    },
    keep: ['kube-scheduler'],
  };
  const host = onHub([...typescript(new URL('../probes/recorded-stack.ts', import.meta.url)), RECORD]);
  onTestFinished(() => void host.stdin?.end());
  const folder = String(await Promise.race([host.stdout && once(host.stdout, 'data'), host])).trim();

  const [terminal, tokens] = [[] as string[], new Set<string>()];
  async function seen<T>(command: Promise<T>) {
    terminal.push(JSON.stringify(await command));
    for (const token of await joinTokens()) tokens.add(token);
    return command;
  }
  await seen(doctor());
  await seen(plan());
  // kubeadm refuses to join a node that has this file, once it has been given the token.
  setUserData('worker', 'mkdir -p /etc/kubernetes/pki; echo left over > /etc/kubernetes/pki/ca.crt');
  expect(await seen(requested('apply', request))).toMatchObject({
    state: 'parked',
    message: expect.stringContaining('ca.crt'),
  });
  terminal.push(String((await replank(['status', CLUSTER], { reject: false })).stdout));
  setUserData('worker', '');
  expect(await seen(order('resume'))).toMatchObject({ state: 'succeeded' });
  expect(Object.values(await nodeStates())).toEqual([TO, TO]);
  terminal.push(String((await replank(['history', CLUSTER])).stdout));
  await replank(['report', CLUSTER, '--out', PAGE]);
  host.stdin?.end();
  await host;

  const said: Places = { ...JSON.parse(readFileSync(RECORD, 'utf8')), terminal, report: [readFileSync(PAGE, 'utf8')] };
  const snapshots = readdirSync(`${folder}/snapshots`, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('etcd.db'))
    .map((name) => readFileSync(`${folder}/snapshots/${name}`, 'latin1'));
  for (const place of ['execution state', 'ssm', 'dynamodb', 'events', 'functions.log', 'report'])
    expect(said[place]?.join().length, place).toBeGreaterThan(500);

  // Each is found where it has to be, which shows that it would be found elsewhere.
  const credential = parse(readFileSync(KUBECONFIG, 'utf8')).users[0].user.token.split('.').at(-1);
  expect(placesWith(said, credential)).toEqual(CARRIERS);
  expect(snapshots.join().includes(IN_A_SECRET)).toBe(true);
  expect(placesWith(said, IN_A_SECRET)).toEqual([]);
  const manifests = await shell('cp1', 'cat /etc/kubernetes/manifests/*.yaml');
  for (const password of [IN_A_MANIFEST, IN_KUBEADM_CONFIG, IN_A_REQUEST]) {
    expect(manifests).toContain(password);
    // The API server has them too, and answers through the relay.
    expect(placesWith(said, password ?? '')).toEqual(['lambda']);
  }
  expect(tokens.size).toBeGreaterThanOrEqual(2);
  for (const token of tokens) expect([token.length, placesWith(said, token)]).toEqual([16, []]);
});
