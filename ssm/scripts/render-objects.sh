#!/bin/bash
# Has a kubeadm print its ConfigMap, RBAC and add-ons without applying them. Writes only to the staging folder.
source lib/protocol.sh
source lib/binaries.sh
source lib/kubeadm.sh
source lib/patches.sh

phase() { kubeadm init phase "$@" --config="$STAGING/objects.yaml" 2>"$STAGING/errors"; }

# What kubeadm printed, or why it would not.
output_of() {
  local output
  case $1 in
  configuration) output=$(phase upload-config all --dry-run && phase bootstrap-token --dry-run) ;;
  # v1.31 prints no manifest from a configuration file.
  *) output=$(phase addon "$1" --print-manifest || phase addon "$1" --dry-run) ;;
  esac || { printf '{"error":%s}' "$(json_string "$(tail -n 5 "$STAGING/errors")")" && return; }
  printf '{"output":%s}' "$(json_string "$output")"
}

main() {
  [[ -n $ASIDE ]] || type -P kubectl >/dev/null || stage kubectl
  local STAGING=$STAGING${ASIDE:+/$ASIDE}
  local DRY_RUN=$STAGING/dry-run
  [[ -e $STAGING/bin/kubeadm ]] || borrow_kubeadm || stage kubeadm
  base64 --decode <<<"$CONFIG" >"$STAGING/objects.yaml"
  [[ -d $STAGING/patches ]] || copy_patches
  # A dry run reads the cluster through this, and writes nothing there.
  mkdir -p "$DRY_RUN"
  ln -sfT /etc/kubernetes/admin.conf "$DRY_RUN/admin.conf"
  json_object output_of configuration kube-proxy coredns
}
