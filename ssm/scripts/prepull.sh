#!/bin/bash
# Pulls the target's images and stages its kubelet and kubectl, so that nothing later waits for the network.
source lib/protocol.sh
source lib/binaries.sh
source lib/kubeadm.sh
source lib/retention.sh

main() {
  local refusal
  prune
  base64 --decode <<<"$CONFIG" >"$STAGING/images.yaml"
  stage kubeadm kubelet kubectl
  refusal=$( (quietly kubeadm config images pull --config="$STAGING/images.yaml") 2>&1) || true
  printf '{"refusal":%s}' "$(json_string "$refusal")"
}
