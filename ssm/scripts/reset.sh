#!/bin/bash
# Runs the node's own kubeadm reset on a drained worker that is about to be terminated.
source lib/protocol.sh
source lib/pods.sh

main() {
  local component
  for component in "${ALL_COMPONENTS[@]}"; do
    if has_static_pod "$component" || [[ -n $(self_hosted_pid_of "$component") ]]; then
      die "Refused: this node runs $component, so it is no worker."
    fi
  done
  # The instance is terminated even if kubeadm reset fails. What matters is that the kubelet cannot register the Node
  # again.
  timeout 120 kubeadm reset --force &>/dev/null || quietly systemctl stop kubelet
  echo '{}'
}
