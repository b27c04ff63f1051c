import { settingsOf } from '../../../core/kubeadm/edits.ts';
import { readManifest } from '../../../core/kubeadm/manifest.ts';

/** An API server as kubeadm generates it, with more flags, and with other fields of its container or its spec. */
export const apiServer = (flags: string[] = [], container: object = {}, spec: object = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'kube-apiserver' },
  spec: {
    containers: [
      {
        name: 'kube-apiserver',
        image: 'registry.k8s.io/kube-apiserver:v1.33.4',
        command: ['kube-apiserver', '--authorization-mode=Node,RBAC', '--secure-port=6443', ...flags],
        livenessProbe: { failureThreshold: 8, httpGet: { path: '/livez', port: 6443 } },
        resources: { requests: { cpu: '250m' } },
        ...container,
      },
    ],
    ...spec,
  },
});

export const settings = (...pod: Parameters<typeof apiServer>) =>
  settingsOf(readManifest(JSON.stringify(apiServer(...pod))));
