#!/bin/bash
# Pulls the target's images and stages its kubelet and kubectl, so that nothing later waits for the network.
source lib/protocol.sh
source lib/binaries.sh
source lib/kubeadm.sh
source lib/retention.sh

main() {
  prune
  base64 --decode <<<"$CONFIG" >"$STAGING/images.yaml"
  stage kubeadm kubelet kubectl
  quietly kubeadm config images pull --config="$STAGING/images.yaml"
  echo '{}'
}
