#!/bin/bash
# Stages the target kubeadm and has it render this node's manifests. Writes only to the staging folder.
source lib/protocol.sh
source lib/pods.sh
source lib/binaries.sh
source lib/kubeadm.sh

manifest_text() { json_file "$STAGING/manifests/$1.yaml"; }

main() {
  local images
  stage kubeadm
  [[ $(kubeadm version --output=short) == "$VERSION" ]] ||
    die "The kubeadm offered as $VERSION says that it is $(kubeadm version --output=short). Check the source of binaries."
  base64 --decode <<<"$CONFIG" >"$STAGING/kubeadm.yaml"
  mkdir -p "$STAGING/manifests"
  quietly kubeadm init phase control-plane all --config="$STAGING/kubeadm.yaml" --dry-run
  quietly kubeadm init phase etcd local --config="$STAGING/kubeadm.yaml" --dry-run
  images=$(kubeadm config images list --config="$STAGING/kubeadm.yaml")
  printf '{"manifests":%s,"images":%s}' "$(json_object manifest_text "${ALL_COMPONENTS[@]}")" "$(json_string "$images")"
}
