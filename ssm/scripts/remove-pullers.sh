#!/bin/bash
# Deletes the DaemonSets that start-pullers.sh created, and waits until their pods are gone.
source lib/protocol.sh
source lib/kubeadm.sh
source lib/local-api-server.sh

main() {
  use_local_api_server
  quietly kubectl delete --namespace=kube-system daemonsets --selector=replank/puller --cascade=foreground --timeout=60s
  echo '{}'
}
