#!/bin/bash
# Gives a self-hosted component's DaemonSet another pod template.
source lib/protocol.sh
source lib/pods.sh
source lib/kubeadm.sh

main() {
  use_own_api_server
  base64 --decode <<<"$PATCH" >"$STAGING/daemon-set.json"
  quietly kubectl patch --namespace=kube-system "daemonset/self-hosted-$COMPONENT" --type=json --patch-file="$STAGING/daemon-set.json"
  echo '{}'
}
