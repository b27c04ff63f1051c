#!/bin/bash
# Pulls the target version's images and stages its kubeadm, kubelet and kubectl, so that no later step waits for a download.
source lib/protocol.sh
source lib/binaries.sh
source lib/kubeadm.sh
source lib/retention.sh

main() {
  local refusal
  prune
  base64 --decode <<<"$CONFIG" >"$STAGING/images.yaml"
  stage_binaries kubeadm kubelet kubectl
  refusal=$( (quietly kubeadm config images pull --config="$STAGING/images.yaml") 2>&1) || true
  printf '{"refusal":%s}' "$(json_string "$refusal")"
}
