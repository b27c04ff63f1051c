/** The simulator runs none of the nodes' scripts, and has no Secret. test/lab/scenarios/canary.test.ts does both. */
import { privateDecrypt } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { SIMULATED, TO, withPool } from '../../local/simulator/shape.ts';
import { shapeOf } from '../scenarios/rig.ts';
import { addFlag } from '../sweep/world/changes.ts';
import { startPrivateCluster } from './private-cluster.ts';
import { CARRIERS, placesWith } from './recording.ts';

const { simulation, connection, recording, agent, folder, replank, begin, upgrade, ask } = await startPrivateCluster();
const { name } = SIMULATED;

/** As the new node unseals them. */
const joinTokens = new Set<string>();
agent.meddle = (faithful) => (instanceId, command) => {
  const sealed = Object.entries(command.source?.parameters ?? {}).find(([key]) => /^sealed$/i.test(key))?.[1];
  const key = simulation.world().machine(instanceId)?.sealingKey;
  if (sealed && key) joinTokens.add(String(privateDecrypt(key, Buffer.from(sealed, 'base64'))));
  return faithful(instanceId, command);
};

async function expectNoCanary() {
  for (const words of [['status'], ['status', '--output=json'], ['history']]) {
    const { stdout, stderr } = await replank([...words, name]);
    expect(stdout, stderr).not.toBe('');
    recording.note('terminal', stdout + stderr);
  }
  const page = `${folder.path}/report.html`;
  expect(await replank(['report', name, '--out', page])).toMatchObject({ exitCode: 0 });
  recording.note('report', readFileSync(page, 'utf8'));
  recording.readFilesIn(simulation.folder);
  const { places } = recording;
  for (const place of ['execution state', 'ssm', 'dynamodb', 'events', 'bus', 'functions.log', 'report'])
    expect(places[place]?.join().length, place).toBeGreaterThan(500);
  // That it is found where it has to be shows that it would be found elsewhere.
  expect(placesWith(places, simulation.token)).toEqual(CARRIERS);
  expect([...joinTokens].map((token) => placesWith(places, token))).toEqual([[]]);
}

it('neither the credential nor a join token shows in a run that succeeds', async () => {
  expect((await upgrade(shapeOf('single', { noUserData: true, settings: withPool({ join: 'replank' }) }))).state).toBe(
    'succeeded',
  );
  await expectNoCanary();
});

it('nor in one whose new node fails to join', async () => {
  expect((await upgrade(shapeOf('failed-join', { controlPlanes: 1 }))).state).toBe('rolled-back');
  await expectNoCanary();
});

it('nor in what is said of a secret that is wrong', async () => {
  const { kubeconfig, token } = simulation;
  await begin(shapeOf('single'));
  for (const [secret, words] of [
    [kubeconfig.replace(token, `${token}\\n`), 'line break'],
    [kubeconfig.replace(token, `${token}-revoked`), /401|rejects/],
    [kubeconfig.replace('https://', `https://replank:${token}@`), 'a user or a password'],
    [`token: ${token}\n  users: [`, 'not valid YAML'],
    [token, 'is unusable'],
  ] as const) {
    simulation.storeSecret(secret);
    for (const request of [{ to: TO, planOnly: true }, { diagnoseOnly: true }])
      expect((await ask(request)).run.outcome?.message).toMatch(words);
  }
  await expectNoCanary();
});

it('nor does a password in a manifest, in kubeadm-config, in a request or behind a reference to Secrets Manager', async () => {
  const passwords = [1, 2, 3, 4].map(() => crypto.randomUUID());
  const [inManifest, inConfiguration, typed, referred = ''] = passwords;
  simulation.storeSecret(simulation.kubeconfig);
  simulation.secrets.set(`replank/${name}/flags/oidc`, referred);
  const extraArgs = {
    'oidc-client-secret': String(typed),
    'oidc-client-id': `{{resolve:secretsmanager:replank/${name}/flags/oidc}}`,
  };
  const trial = await begin(shapeOf('single'), {
    configuration: { apiServer: { extraArgs } },
    // Keeping it takes a patch, which only the lab's kubeadm applies.
    drop: ['kube-scheduler'],
  });
  const { world } = trial;
  const [node = expect.unreachable()] = world.controlPlane;
  const proxy = (password?: string) => `http://user:${password}@proxy.example`;
  addFlag(node, 'kube-scheduler', `proxy=${proxy(inManifest)}`);
  addFlag(node, 'kube-controller-manager', `proxy=${proxy(inConfiguration)}`);
  world.objects.configuration += `controllerManager: { extraArgs: [{ name: proxy, value: "${proxy(inConfiguration)}" }] }\n`;
  await trial.start();
  const { state, message } = await trial.end();
  expect(state, message).toBe('succeeded');
  const planned = await connection.runs.recordsOf(trial.runId).plan();
  expect(JSON.stringify(planned?.findings)).toContain('--proxy=http://<masked>@proxy.example');
  const later = await ask({
    configuration: { apiServer: { extraArgs: { 'oidc-client-id': 'plain' } } },
    planOnly: true,
  });
  expect(JSON.stringify(later.plan?.diffs)).toContain('oidc-client-id=<masked>');
  await expectNoCanary();

  const manifests = [...node.pods.values()].map(({ text }) => text).join();
  expect(passwords.filter((password) => !manifests.includes(password))).toEqual([inManifest]);
  // The Kubernetes API has kubeadm-config, and answers through the relay.
  const beyondCarriers = (password: string) =>
    placesWith(recording.places, password).filter((place) => ![...CARRIERS, 'kubernetes'].includes(place));
  expect(passwords.map(beyondCarriers)).toEqual([[], [], [], []]);
});
