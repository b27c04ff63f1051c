import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { kubectl } from '../commands.ts';
import { down } from '../down.ts';
import { FROM, TO } from '../layout.ts';
import { machine } from '../node/machine.ts';
import { startWriter } from '../probes/clients.ts';
import {
  controlPlaneNames,
  etcdctl,
  get,
  kubeadmConfig,
  manifestDigests,
  nodeStates,
  processIds,
  shell,
} from '../probes/cluster.ts';
import {
  applyPlan,
  blockersOf,
  OLD_CONTAINERD,
  plan,
  requested,
  saidBy,
  status,
  untilPlannable,
  withSetting,
} from '../probes/replank.ts';
import { editManifest, manifestOf, SYSTEM, withShell } from '../probes/staging.ts';
import { up } from '../up.ts';

const NODES = ['cp1', 'cp2', 'cp3'];
const matching = (pattern: RegExp) => expect.stringMatching(pattern);
const onEach = <T>(work: (node: string) => Promise<T>) => Promise.all(controlPlaneNames().map(work));
const commandLineOf = (node: string, component: string) => shell(node, `pgrep -af '^${component} '`);
const namesOn = (node: string) =>
  shell(
    node,
    'openssl s_client -connect 127.0.0.1:6443 </dev/null 2>/dev/null | openssl x509 -noout -ext subjectAltName',
  );
const withFlag = (name: string, value: string, more = {}) => ({
  configuration: { apiServer: { extraArgs: { [name]: value }, ...more } },
});

beforeAll(() => up({ workers: 1 }));
afterAll(down);

test('a member that no node runs is a blocker', async () => {
  const id = /Member +(\w+) added/.exec(
    await etcdctl('cp1', 'member add gone --peer-urls=https://10.77.0.99:2380'),
  )?.[1];
  const result = await plan().finally(() => etcdctl('cp1', `member remove ${id}`));
  expect(blockersOf(result)).toMatchObject([{ id: `etcd-member-without-node:${id}` }]);
});

test('a node that joined, and has no CA key, can be planned for', async () => {
  await withShell('cp2', 'mv /etc/kubernetes/pki/ca.key /root', 'mv /root/ca.key /etc/kubernetes/pki');
  const said = saidBy(await plan());
  expect(said).toHaveProperty('ca-key-missing:cp2');
  expect(Object.keys(said).filter((id) => /^(cannot-plan|hand-edits-unchecked)/.test(id))).toEqual([]);
  expect(await shell('cp2', 'ls /etc/kubernetes')).not.toContain('super-admin');
});

describe('a change of configuration with no new version', () => {
  test.for([
    ['a flag that does not exist', withFlag('audit-log-maxege', '30'), 'flag-rejected'],
    ['a file that is not there', withFlag('audit-policy-file', '/etc/kubernetes/pki/audit.yaml'), 'file-missing'],
  ] as const)('is stopped by the plan if it has %s', async ([, request, code]) => {
    const processes = await processIds();
    const run = await requested('apply', request);
    expect(run).toMatchObject({ exitCode: 3, state: 'blocked' });
    expect(blockersOf(run).map(({ id }) => id)).toEqual(NODES.map((node) => `${code}:${node}/kube-apiserver`));
    expect(await processIds()).toEqual(processes);
  });

  test('is rolled back, certificate included, if the API server refuses it only as it starts', async () => {
    const state = async () => [await manifestDigests(), await kubeadmConfig(), await onEach(namesOn)];
    const before = await state();
    const request = withFlag('storage-backend', 'etcd9', { certSANs: ['never.lab.example'] });
    const rehearsed = await requested('apply', request);
    expect(rehearsed).toMatchObject({
      exitCode: 3,
      state: 'blocked',
      message: matching(/Rehearse failed.*storage-backend/),
    });
    await withSetting(['rehearse'], false);
    const run = await requested('apply', request);
    expect(run).toMatchObject({ exitCode: 4, state: 'rolled-back', message: matching(/storage-backend/) });
    expect(await state()).toEqual(before);
  });

  test('rolls out as it was reviewed, and is stored with every other field', async () => {
    await untilPlannable();
    const [before, etcd] = [await kubeadmConfig(), await onEach((node) => shell(node, 'pgrep -x etcd'))];
    const request = withFlag('audit-log-maxage', '30', { certSANs: ['api.lab.example', '192.0.2.7'] });
    const reviewed = await requested('plan', request);
    expect(reviewed.diffs).toContainEqual({
      subject: 'cp2',
      component: 'kube-apiserver',
      diff: matching(/^\+ +- --audit-log-maxage=30$/m),
    });

    const stopWriter = await startWriter();
    expect(await applyPlan(reviewed.planId)).toMatchObject({ exitCode: 0, state: 'succeeded', to: FROM });
    expect((await stopWriter()).lost).toEqual([]);
    for (const node of NODES) {
      expect(await commandLineOf(node, 'kube-apiserver')).toContain('--audit-log-maxage=30');
      expect(await namesOn(node)).toMatch(
        new RegExp(`DNS:api\\.lab\\.example.*DNS:${node}.*${machine(node).address}.*192\\.0\\.2\\.7`),
      );
    }
    expect(await onEach((node) => shell(node, 'pgrep -x etcd'))).toEqual(etcd);
    expect(await kubeadmConfig()).toEqual({
      ...before,
      apiServer: { certSANs: ['api.lab.example', '192.0.2.7'], extraArgs: [{ name: 'audit-log-maxage', value: '30' }] },
    });
    expect(await requested('plan', request)).toMatchObject({ exitCode: 0, changes: [] });

    const again = await applyPlan(reviewed.planId);
    expect(saidBy(again)[`plan-stale:${reviewed.planId}`]).toMatch(
      /kubeadm-config was .*the manifest of kube-apiserver on cp1 was/s,
    );
  });
});

describe('edits by hand', () => {
  const ENCRYPTION = '/etc/kubernetes/encryption';
  const KEEP = ['--keep=kube-apiserver', '--keep=kube-scheduler', '--keep=cp3/kubelet'];
  const DROP = ['--drop=cp1/kube-controller-manager', '--drop=cp3/kube-controller-manager'];

  beforeAll(async () => {
    const provider = { aescbc: { keys: [{ name: 'one', secret: btoa('0123456789abcdef0123456789abcdef') }] } };
    const file = {
      apiVersion: 'apiserver.config.k8s.io/v1',
      kind: 'EncryptionConfiguration',
      resources: [{ resources: ['secrets'], providers: [provider, { identity: {} }] }],
    };
    await onEach(async (node) => {
      await shell(node, `mkdir ${ENCRYPTION} && cat > ${ENCRYPTION}/providers.json`, JSON.stringify(file));
      await editManifest(node, 'kube-apiserver', ({ containers: [main], volumes }) => {
        main.command.push(`--encryption-provider-config=${ENCRYPTION}/providers.json`);
        main.volumeMounts.push({ name: 'encryption', mountPath: ENCRYPTION, readOnly: true });
        volumes.push({ name: 'encryption', hostPath: { path: ENCRYPTION } });
        main.env = [
          { name: 'PROXY_PASSWORD', value: 'hunter2' },
          { name: 'GOGC', value: '90' },
        ];
        if (node === 'cp2') main.command.push('--oidc-issuer-url=https://127.0.0.1:9', '--oidc-client-id=lab');
      });
    });
    await Promise.all([
      editManifest('cp2', 'kube-scheduler', ({ containers: [main] }) => {
        main.resources = { requests: { cpu: 0.15 }, limits: { memory: '300Mi' } };
      }),
      editManifest('cp1', 'kube-controller-manager', ({ containers: [main] }) =>
        main.command.push('--profiling=false'),
      ),
      shell('cp3', "echo 'maxPods: 77' >> /var/lib/kubelet/config.yaml && systemctl restart kubelet"),
    ]);
    // As `kubeadm join --patches` would have left it.
    await shell(
      'cp3',
      "mkdir /etc/kubernetes/patches && echo 'metadata: { labels: { patched: by-kubeadm } }' > /etc/kubernetes/patches/kube-controller-manager.yaml",
    );
    await kubectl(['create', 'secret', 'generic', 'written-before', '--from-literal=word=plank']);
    await untilPlannable(...KEEP, ...DROP);
  });

  test('are blockers that show them, with secrets masked', async () => {
    const result = await plan();
    const shared =
      /^blocker.*--encryption-provider-config=\/etc.*the variable PROXY_PASSWORD.*the mount \/etc\/kubernetes\/encryption/s;
    expect(saidBy(result)).toEqual({
      'hand-edit:cp1/kube-apiserver': matching(shared),
      'hand-edit:cp2/kube-apiserver': matching(/--oidc-issuer-url=https:\/\/127\.0\.0\.1:9\n- --oidc-client-id=lab/),
      'hand-edit:cp3/kube-apiserver': matching(shared),
      'hand-edit:cp2/kube-scheduler': matching(/resources\.requests\.cpu: 0\.15\n- resources\.limits\.memory/),
      'hand-edit:cp1/kube-controller-manager': matching(/--profiling=false/),
      'hand-edit:cp3/kubelet': matching(/maxPods: 77/),
      'configuration-pending:cp3/kube-controller-manager': matching(/^blocker.*labels\.patched/s),
      'storage-changes:encryption-provider-config': matching(/^blocker/),
      'object-unreadable:secrets': matching(/^blocker.*secrets\/default\/written-before/),
      [OLD_CONTAINERD]: expect.anything(),
    });
    expect(JSON.stringify(result)).not.toContain('hunter2');
  });

  test('block the plan where they have removed RBAC that a node needs to join', async () => {
    const binding = await get(SYSTEM, 'rolebinding/kubeadm:kubelet-config');
    await kubectl(['delete', SYSTEM, 'rolebinding/kubeadm:kubelet-config']);
    const result = await plan(TO, ...KEEP, ...DROP);
    await kubectl(['create', '-f', '-'], JSON.stringify(binding));
    expect(blockersOf(result)).toMatchObject([{ id: 'rbac-removed:rolebinding/kubeadm:kubelet-config' }]);
  });

  describe('that the request keeps or drops', () => {
    let run: Awaited<ReturnType<typeof applyPlan>>;
    beforeAll(async () => {
      run = await applyPlan((await plan('1.34', ...KEEP, ...DROP)).planId);
    });

    test('go through an upgrade', async () => {
      expect(run).toMatchObject({ exitCode: 0, state: 'succeeded', to: TO });
      expect(await nodeStates()).toEqual({ cp1: TO, cp2: TO, cp3: TO, w2: TO });
    });

    test('leave a Secret that was written before readable through every API server', async () => {
      expect(await etcdctl('cp1', 'get /registry/secrets/default/written-before')).toContain('k8s:enc:aescbc:v1:one');
      for (const node of NODES) {
        expect((await get(`--server=https://${machine(node).address}:6443`, 'secret/written-before')).data.word).toBe(
          btoa('plank'),
        );
      }
    });

    test("become kubeadm's configuration where every node has them, and a node's patches where it alone does", async () => {
      expect((await kubeadmConfig()).apiServer).toMatchObject({
        extraArgs: expect.arrayContaining([
          { name: 'encryption-provider-config', value: `${ENCRYPTION}/providers.json` },
        ]),
        extraEnvs: [{ name: 'GOGC', value: '90' }],
        extraVolumes: [{ name: 'encryption', hostPath: ENCRYPTION, mountPath: ENCRYPTION, readOnly: true }],
      });
      expect(
        await onEach(async (node) => (await commandLineOf(node, 'kube-apiserver')).includes('--oidc-client-id=lab')),
      ).toEqual([false, true, false]);
      expect((await manifestOf('cp1', 'kube-apiserver')).spec.containers[0].env).toContainEqual({
        name: 'PROXY_PASSWORD',
        value: 'hunter2',
      });
      expect((await manifestOf('cp2', 'kube-scheduler')).spec.containers[0].resources).toEqual({
        requests: { cpu: '150m' },
        limits: { memory: '300Mi' },
      });
      expect(
        await onEach(async (node) => parse(await shell(node, 'cat /var/lib/kubelet/config.yaml')).maxPods),
      ).toEqual([undefined, undefined, 77]);
      expect((await manifestOf('cp3', 'kube-controller-manager')).metadata.labels.patched).toBe('by-kubeadm');
    });

    test('are there for the next upgrade without being asked for', async () => {
      expect(await plan()).toMatchObject({ exitCode: 0, changes: [], findings: [] });
    });

    test('are lost only where it says so, and that is in the journal', async () => {
      expect(await commandLineOf('cp1', 'kube-controller-manager')).not.toContain('--profiling');
      expect((await status()).overrides).toMatchObject([
        { finding: 'configuration-pending:cp3/kube-controller-manager' },
        { finding: 'hand-edit:cp1/kube-controller-manager', message: matching(/--profiling=false/) },
      ]);
    });
  });
});
