/** A cluster that is set up as people's are: each node differently, and neither as kubeadm's documentation has it. */
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { kubectl } from '../commands.ts';
import { down } from '../down.ts';
import { FROM, GROUPS, TO } from '../layout.ts';
import { allAt, get, nodeStates, runningVersions, shell } from '../probes/cluster.ts';
import { budget, podOf } from '../probes/objects.ts';
import { apply, blockersOf, order, plan, saidBy, untilPlannable, withSetting } from '../probes/replank.ts';
import { SYSTEM, withKubeadmConfig, withObjects, withShell } from '../probes/staging.ts';
import { installWithApt } from '../shapes/packaged.ts';
import { up } from '../up.ts';

const OWN_CONFIG = '/etc/kubernetes/kubelet-config.yaml';
const SOURCES = '/etc/apt/sources.list.d/kubernetes.list';
const matching = (pattern: RegExp) => expect.stringMatching(pattern);
/** Any change of its spec raises it. The spec itself reads differently from the new API server. */
const corednsGeneration = async () => (await get(SYSTEM, 'deployment/coredns')).metadata.generation;
let etcd: Awaited<ReturnType<typeof up>>;
let generationBefore: number;

/** It holds a pod of its own on w1 with a budget, until that node is cordoned. A ConfigMap stands in for its custom resource. */
async function startOperator() {
  const { uid } = JSON.parse(await kubectl(['create', 'configmap', 'operator', '--output=json'])).metadata;
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'operator', uid, controller: true }];
  const { metadata, spec } = podOf('agent', { nodeName: 'w1' });
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name: 'agent', ownerReferences }, spec };
  for (const object of [pod, budget('agent', 'agent', { minAvailable: 1 })])
    await kubectl(['create', '-f', '-'], JSON.stringify(object));
  await kubectl(['wait', '--for=condition=Ready', 'pod/agent', '--timeout=90s']);
  await shell(
    'cp1',
    `systemd-run --setenv=KUBECONFIG=/etc/kubernetes/admin.conf sh -c 'until kubectl get node w1 | grep -q SchedulingDisabled; do sleep 5; done; kubectl delete pdb agent'`,
  );
}

beforeAll(async () => {
  etcd = await up({ controlPlanes: 1, workers: 1 });
  await installWithApt('w1');
  // As kubespray's does, this kubelet reads a file that kubeadm knows nothing of.
  await shell(
    'cp1',
    `set -e; sed 's/^healthzPort: .*/healthzPort: 10348/' /var/lib/kubelet/config.yaml > ${OWN_CONFIG}
    sed -i 's#--config=[^ ]*#--config ${OWN_CONFIG}#' /etc/systemd/system/kubelet.service
    for i in $(seq 185); do printf '# %078d\\n' $i; done >> /etc/kubernetes/manifests/kube-scheduler.yaml
    mount -o remount,bind,noexec /var`,
  );
  await shell(
    'w1',
    `set -e; mkdir /etc/kubelet.d; echo 'KUBELET_EXTRA_ARGS=--config-dir=/etc/kubelet.d' > /etc/default/kubelet
    printf '%s\\n' 'apiVersion: kubelet.config.k8s.io/v1beta1' 'kind: KubeletConfiguration' 'healthzPort: 0' > /etc/kubelet.d/10-health.conf`,
  );
  for (const node of ['cp1', 'w1']) await shell(node, 'systemctl daemon-reload; systemctl restart kubelet');
  await kubectl(['annotate', SYSTEM, 'deployment/coredns', 'meta.helm.sh/release-name=coredns']);
  generationBefore = await corednsGeneration();
  await startOperator();
});
beforeEach(() => withSetting(['pools'], { workers: { strategy: 'in-place', autoScalingGroup: GROUPS.worker } }));
afterAll(down);

/** v1.33 has this gate, and v1.34 has not. */
const withRemovedGate = () =>
  withShell(
    'cp1',
    `cp ${OWN_CONFIG} /root/config; grep -q ^featureGates: ${OWN_CONFIG} || echo featureGates: >> ${OWN_CONFIG}
    sed -i '/^featureGates:/a\\  PodDisruptionConditions: true' ${OWN_CONFIG}`,
    `cp /root/config ${OWN_CONFIG}`,
  );

test('whatever would fail after the control plane has changed is a blocker, which names its cause', async () => {
  await untilPlannable();
  await withRemovedGate();
  await withShell(
    'cp1',
    `printf '%s\\n' '#!/bin/sh' 'case "$*" in *" run "*kube-scheduler*) exec sleep 100 ;; esac' 'exec /usr/bin/ctr "$@"' > /usr/local/sbin/ctr
    chmod +x /usr/local/sbin/ctr; mount --bind /usr/bin /usr/bin; mount -o remount,bind,ro /usr/bin`,
    'umount -l /usr/bin; rm /usr/local/sbin/ctr',
  );
  await withShell(
    'w1',
    `cp ${SOURCES} /root/sources; sed -i 's/\\[signed-by=[^]]*\\]//' ${SOURCES}`,
    `cp /root/sources ${SOURCES}`,
  );
  const metadata = { name: 'frozen' };
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const rule = { apiGroups: ['apps'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['daemonsets'] };
  await withObjects(
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicy',
      metadata,
      spec: {
        matchConstraints: { resourceRules: [rule] },
        validations: [{ expression: 'false', message: 'DaemonSets are frozen' }],
      },
    },
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: 'frozen', validationActions: ['Deny'] },
    },
  );
  const apt = () => shell('w1', `cat ${SOURCES}; ls -l /var/lib/apt/lists /var/tmp`);
  const aptBefore = await apt();

  const result = await plan();

  expect(saidBy({ findings: blockersOf(result) })).toEqual({
    'cannot-upgrade-in-place:cp1': matching(/\/usr\/bin\/kubelet.*strategy: replace/),
    'flag-rejected:cp1/kubelet': matching(/PodDisruptionConditions.*\/etc\/kubernetes\/kubelet-config\.yaml/s),
    'probe-hung:cp1/kube-scheduler': matching(/The probe hung/),
    'package-unavailable:w1': matching(/apt offers no kubeadm 1\.34\.3.*v1\.34.*Release/s),
    'object-refused:kube-proxy': matching(/DaemonSets are frozen/),
  });
  expect(await apt()).toBe(aptBefore);
});

test('a feature gate that kubeadm has removed is a blocker that names it', async () => {
  await withKubeadmConfig({ featureGates: { EtcdLearnerMode: true } });

  expect(blockersOf(await plan())).toMatchObject([{ id: 'kubeadm-config-outdated:EtcdLearnerMode' }]);
});

test('an admin.conf that has lost its rights is a blocker that names it', async () => {
  const asSuperAdmin = (args: string) => shell('cp1', `kubectl --kubeconfig /etc/kubernetes/super-admin.conf ${args}`);
  await asSuperAdmin('delete clusterrolebinding kubeadm:cluster-admins');
  const blockers = blockersOf(await plan());
  onTestFinished(async () => void (await asSuperAdmin(/`kubectl (.*?)`/.exec(blockers[0]?.remedy ?? '')?.[1] ?? '')));

  expect(blockers).toMatchObject([{ id: 'admin-conf-forbidden:cp1', message: matching(/admin\.conf/) }]);
});

test('a kubelet that panics is put back, with the cause of the panic first', async () => {
  await withRemovedGate();

  const run = await apply(TO, '--override', 'flag-rejected:cp1/kubelet');

  expect(run).toMatchObject({
    state: 'parked',
    message: matching(/It said: [^\n]*unrecognized feature gate: PodDisruptionConditions/),
  });
  expect(await nodeStates()).toEqual({ cp1: FROM, w1: FROM });
  expect(saidBy(run)).toMatchObject({
    'addon-managed-elsewhere:coredns': matching(/^warning.*helm/),
    'budget-of-operator:default/ConfigMap': matching(/^warning/),
  });
});

test('once the gate is gone it is upgraded, and keeps all that made it special', async () => {
  // What a way back that has failed half way leaves.
  await kubectl(['annotate', 'node', 'cp1', 'kubeadm.alpha.kubernetes.io/cri-socket-']);

  const run = await order('resume');

  expect(run).toMatchObject({ state: 'succeeded' });
  expect(await runningVersions('cp1')).toEqual(allAt(TO, etcd.newerEtcd));
  expect(await nodeStates()).toEqual({ cp1: TO, w1: TO });
  expect(await corednsGeneration()).toBe(generationBefore);
  expect(await shell('cp1', 'curl -s 127.0.0.1:10348/healthz; ls /opt/replank/staging')).toBe('ok');
  expect(await shell('cp1', 'findmnt -no VFS-OPTIONS /var')).toContain('noexec');
});
