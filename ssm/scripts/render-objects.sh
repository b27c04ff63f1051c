#!/bin/bash
# Renders kubeadm's ConfigMaps, RBAC and add-ons without applying them. Writes only to the staging folder.
source lib/protocol.sh
source lib/binaries.sh
source lib/kubeadm.sh
source lib/patches.sh

phase() { kubeadm init phase "$@" --config="$STAGING/objects.yaml" 2>"$STAGING/errors"; }

# Prints kubeadm's output, or its error, as JSON.
output_of() {
  local output
  case $1 in
  configuration) output=$(phase upload-config all --dry-run && phase bootstrap-token --dry-run) ;;
  # The dry run is the fallback for kubeadm v1.31, which prints no manifest when it is given a configuration file.
  *) output=$(phase addon "$1" --print-manifest || phase addon "$1" --dry-run) ;;
  esac || { printf '{"error":%s}' "$(json_string "$(tail -n 5 "$STAGING/errors")")" && return; }
  printf '{"output":%s}' "$(json_string "$output")"
}

main() {
  [[ -n $ASIDE ]] || type -P kubectl >/dev/null || stage_binaries kubectl
  local STAGING=$STAGING${ASIDE:+/$ASIDE}
  local DRY_RUN=$STAGING/dry-run
  [[ -e $STAGING/bin/kubeadm ]] || link_installed_kubeadm || stage_binaries kubeadm
  base64 --decode <<<"$CONFIG" >"$STAGING/objects.yaml"
  [[ -d $STAGING/patches ]] || copy_patches
  # kubeadm's dry run reads the cluster through this kubeconfig, and writes nothing to the cluster.
  mkdir -p "$DRY_RUN"
  ln -sfT /etc/kubernetes/admin.conf "$DRY_RUN/admin.conf"
  json_object output_of configuration kube-proxy coredns
}
