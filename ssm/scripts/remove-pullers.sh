#!/bin/bash
# Deletes the DaemonSets of start-pullers.sh, and returns once their pods are gone.
source lib/protocol.sh
source lib/pods.sh
source lib/kubeadm.sh

main() {
  use_own_api_server
  quietly kubectl delete --namespace=kube-system daemonsets --selector=replank/puller --cascade=foreground --timeout=60s
  echo '{}'
}
