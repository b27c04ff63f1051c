#!/bin/bash
# Creates a DaemonSet that makes the kubelets of the control plane, or of the workers, pull images without running them.
source lib/protocol.sh
source lib/kubeadm.sh
source lib/local-api-server.sh

# The containers' command does not exist, so an image needs no shell. The kubelet pulls an image before its container
# fails to start.
daemon_set() {
  local image count=0 operator=Exists labels="{ replank/puller: $NODES }"
  [[ $NODES == control-plane ]] || operator=DoesNotExist
  printf '%s\n' 'apiVersion: apps/v1' 'kind: DaemonSet' "metadata: { name: replank-puller-$NODES, namespace: kube-system, labels: $labels }" \
    'spec:' "  selector: { matchLabels: $labels }" '  template:' "    metadata: { labels: $labels }" '    spec:' \
    '      hostNetwork: true' '      automountServiceAccountToken: false' '      terminationGracePeriodSeconds: 0' \
    '      tolerations: [{ operator: Exists }]' '      nodeSelector: { kubernetes.io/os: linux }' \
    '      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms:' \
    "        [{ matchExpressions: [{ key: node-role.kubernetes.io/control-plane, operator: $operator }] }] } } }" '      containers:'
  for image in $IMAGES; do
    echo "      - { name: image-$((count++)), image: '$image', imagePullPolicy: IfNotPresent, command: [replank-runs-nothing] }"
  done
}

main() {
  use_local_api_server
  quietly kubectl delete --namespace=kube-system "daemonset/replank-puller-$NODES" --ignore-not-found --cascade=foreground --timeout=60s
  daemon_set | quietly kubectl create --validate=false --filename=-
  echo '{}'
}
