import { afterEach, expect, it } from 'vitest';
import * as z from 'zod';
import { RELAY, selfSigned } from '../../local/simulator/private-endpoint.ts';
import { expectUpgraded, shapeOf } from '../scenarios/rig.ts';
import { startPrivateCluster } from './private-cluster.ts';

const { simulation, connection, recording, begin, ask } = await startPrivateCluster();
const { places } = recording;

afterEach(() => simulation.storeSecret(simulation.kubeconfig));

// `npm run test:security` says which it has fetched.
it.runIf(process.env.REPLANK_NODE)('runs on the Node.js that the template gives every function', () => {
  const functions = simulation.template.all('AWS::Lambda::Function', z.object({ Runtime: z.string() }));
  expect(new Set(functions.map(({ Runtime }) => Runtime))).toEqual(
    new Set([`nodejs${Number.parseInt(process.versions.node, 10)}.x`]),
  );
});

it('a whole upgrade reaches the API through the relay alone, which is woken before the first command', async () => {
  const trial = await begin(shapeOf('upgrade', { workers: 2 }));
  const states: unknown[] = [];
  simulation.onState((state) => {
    if (!places.ssm?.some((call) => call.includes('DocumentName'))) states.push(state);
  });
  await trial.start();
  expectUpgraded(await trial.end());

  expect(JSON.stringify(states)).toContain('Lambda has yet to connect replank-relay-simulated to its VPC');
  const sent = (places.lambda ?? []).flatMap((call) => {
    const { method, path } = JSON.parse(/^POST \S+ (.*)$/s.exec(call)?.[1] ?? '{}');
    return path ? `${method} ${path}` : [];
  });
  const arrived = (places.kubernetes ?? []).flatMap((call) => /^[A-Z]+ \/\S+/.exec(call) ?? []);
  expect(arrived.length).toBeGreaterThan(50);
  expect(arrived.sort()).toEqual(sent.sort());
  expect(simulation.iam.denials()).toEqual([]);
});

async function diagnosisWith(cluster: object) {
  const kubeconfig = JSON.parse(simulation.kubeconfig);
  Object.assign(kubeconfig.clusters[0].cluster, cluster);
  simulation.storeSecret(JSON.stringify(kubeconfig));
  await begin(shapeOf('single'));
  const { run } = await ask({ diagnoseOnly: true });
  const { checks } = await connection.runs.recordsOf(run.id).get('diagnosis');
  return Object.fromEntries(checks.map(({ name, state, detail }) => [name, `${state}: ${detail}`]));
}

it("doctor's checks of the network are made from the relay", async () => {
  const verdicts = await diagnosisWith({});
  expect(Object.values(verdicts).filter((verdict) => !verdict.startsWith('ok'))).toEqual([]);
  expect(verdicts).toMatchObject({
    dns: 'ok: localhost resolves.',
    tcp: 'ok: localhost accepts connections on port 6443 from replank-relay-simulated.',
    tls: 'ok: The certificate is valid for localhost.',
  });
});

it.each([
  ['tls', { 'certificate-authority-data': btoa((await selfSigned('localhost')).cert) }, /SELF_SIGNED/],
  ['tls', { 'tls-server-name': 'other.example' }, /ALTNAME/],
  ['secret', { server: 'https://localhost:6444' }, new RegExp(`relay reaches only ${RELAY.endpoint}`)],
  ['secret', { 'insecure-skip-tls-verify': true }, /the relay takes neither/],
])('doctor blames %s for a kubeconfig that is wrong (%#)', async (name, cluster, words) => {
  const verdict = (await diagnosisWith(cluster))[name];
  expect(verdict).toMatch(/^failed/);
  expect(verdict).toMatch(words);
});
