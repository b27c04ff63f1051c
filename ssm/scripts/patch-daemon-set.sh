#!/bin/bash
# Replaces the pod template of a self-hosted component's DaemonSet.
source lib/protocol.sh
source lib/kubeadm.sh
source lib/local-api-server.sh

main() {
  use_local_api_server
  base64 --decode <<<"$PATCH" >"$STAGING/daemon-set.json"
  quietly kubectl patch --namespace=kube-system "daemonset/self-hosted-$COMPONENT" --type=json --patch-file="$STAGING/daemon-set.json"
  echo '{}'
}
