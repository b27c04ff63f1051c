import { describe, expect, it } from 'vitest';
import { readManifest } from '../../../core/kubeadm/manifest.ts';
import {
  asSelfHosted,
  asTemplate,
  readTemplate,
  rollingUpdatePatch,
  temporaryStaticPodFor,
} from '../../../core/kubeadm/self-hosting.ts';

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';
const ADDRESS = '192.0.2.1';
const KUBECONFIG = '/etc/kubernetes/scheduler.conf';

const pod = (container: object, spec: object = {}, labels: object = { tier: 'control-plane' }) =>
  readManifest(
    JSON.stringify({ metadata: { labels }, spec: { containers: [{ image: 'image:v1.34.3', ...container }], ...spec } }),
  );

const apiServerOn = (address: string) =>
  pod({
    command: ['kube-apiserver', `--advertise-address=${address}`],
    ports: [{ containerPort: 6443 }],
    readinessProbe: { httpGet: { host: address, port: 6443 } },
  });
const LIVE = pod({}, { tolerations: [{ key: 'own' }] }, { 'k8s-app': 'self-hosted-kube-apiserver' });
const hosted = asSelfHosted(apiServerOn(ADDRESS), LIVE, ADDRESS);

const SECRET = { name: 'kubeconfig', secret: { secretName: 'scheduler.conf' } };
const scheduler = (kubeconfig: string, mountPath: string, volume: object) =>
  pod(
    { command: [`--kubeconfig=${kubeconfig}`], volumeMounts: [{ name: 'kubeconfig', mountPath }] },
    { volumes: [volume] },
  );
const fromSecret = asSelfHosted(
  scheduler(KUBECONFIG, KUBECONFIG, { name: 'kubeconfig', hostPath: { path: KUBECONFIG } }),
  scheduler('/secret/scheduler.conf', '/secret', SECRET),
  ADDRESS,
);

describe("a DaemonSet's pod", () => {
  it('runs on the control plane, and keeps the labels that select it and its own tolerations', () => {
    expect(hosted.pod).toMatchObject({
      metadata: { labels: { 'k8s-app': 'self-hosted-kube-apiserver' } },
      spec: {
        nodeSelector: { [CONTROL_PLANE]: '' },
        tolerations: [{ key: 'own' }, { key: CONTROL_PLANE, effect: 'NoSchedule' }],
        dnsPolicy: 'ClusterFirstWithHostNet',
      },
    });
  });

  it('is the same whichever node it was rendered on, and learns its address where it runs', () => {
    expect(asSelfHosted(apiServerOn('192.0.2.2'), LIVE, '192.0.2.2').digest).toBe(hosted.digest);
    expect(asTemplate(hosted)).not.toContain(ADDRESS);
    expect(readTemplate(asTemplate(hosted), '192.0.2.3').flags.get('advertise-address')).toBe('192.0.2.3');
  });

  it('is still the same once the API server has stored it, so that a second plan is empty', () => {
    const { metadata, spec } = JSON.parse(asTemplate(hosted, `${ADDRESS}:6443`));
    const live = readTemplate(
      JSON.stringify({ spec: { restartPolicy: 'Always', securityContext: {}, ...spec }, metadata }),
      ADDRESS,
    );
    expect([live.digest, asSelfHosted(apiServerOn(ADDRESS), live, ADDRESS).digest]).toEqual([
      hosted.digest,
      hosted.digest,
    ]);
  });

  it('goes on taking its kubeconfig from a Secret, at the path that it has there', () => {
    expect(fromSecret.pod.spec.volumes).toEqual([SECRET]);
    expect(fromSecret.container).toMatchObject({
      command: ['--kubeconfig=/secret/scheduler.conf'],
      volumeMounts: [{ mountPath: '/secret' }],
    });
  });

  it('is rolled out a node at a time', () => {
    expect(JSON.parse(rollingUpdatePatch('{}'))).toContainEqual({
      op: 'add',
      path: '/spec/updateStrategy',
      value: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } },
    });
  });
});

describe('a temporary static pod', () => {
  it("has neither the DaemonSet's labels nor its ports, and is told its address", () => {
    const { pod: temporary, container } = readManifest(
      temporaryStaticPodFor(asTemplate(hosted), 'kube-apiserver', ADDRESS, '/copies'),
    );
    expect(temporary.metadata?.labels).toEqual({ 'replank/stand-in': 'true' });
    expect([container.ports, container.env]).toEqual([undefined, [{ name: 'HOST_IP', value: ADDRESS }]]);
  });

  it('reads copies of Secrets from its node', () => {
    expect(
      readManifest(temporaryStaticPodFor(asTemplate(fromSecret), 'kube-scheduler', ADDRESS, '/copies')).pod.spec
        .volumes,
    ).toEqual([{ name: 'kubeconfig', hostPath: { path: '/copies/kubeconfig' } }]);
  });
});
