#!/bin/bash
# Stages kubeadm and renders this node's static pod manifests with it. Writes only to the staging folder.
source lib/protocol.sh
source lib/binaries.sh
source lib/kubeadm.sh
source lib/patches.sh
source lib/pods.sh

# kubeadm renders no manifest for an external etcd.
manifest_text() { if [[ $1 != etcd || -e $STAGING/manifests/etcd.yaml ]]; then json_file "$STAGING/manifests/$1.yaml"; else printf null; fi; }

# Prints kubeadm's error if the external etcd is too old. Only kubeadm's preflight checks know the minimum version.
external_etcd_error() {
  [[ ! -e $STAGING/manifests/etcd.yaml ]] || return 0
  [[ ! $(kubeadm init phase preflight --config="$STAGING/kubeadm.yaml" --dry-run --ignore-preflight-errors=all 2>&1) =~ \
    ExternalEtcdVersion\]:\ ([[:print:]]*support[[:print:]]*) ]] || echo "${BASH_REMATCH[1]}"
}

main() {
  local images manifests file STAGING=$STAGING${ASIDE:+/$ASIDE}
  { [[ -n $ASIDE$INSTALLED ]] && link_installed_kubeadm; } || stage_binaries kubeadm
  [[ $(kubeadm version --output=short) == "$VERSION" ]] ||
    die "The kubeadm offered as $VERSION says that it is $(kubeadm version --output=short). Check the source of binaries."
  base64 --decode <<<"$CONFIG" >"$STAGING/kubeadm.yaml"
  copy_patches
  write_patches "$STAGING/patches"
  rm -rf "$STAGING/manifests"
  mkdir -p "$STAGING/manifests"
  quietly kubeadm init phase control-plane all --config="$STAGING/kubeadm.yaml" --dry-run
  quietly kubeadm init phase etcd local --config="$STAGING/kubeadm.yaml" --dry-run
  # kubeadm v1.31 writes into a folder with a random name.
  for file in "$STAGING"/manifests/tmp/*/*.yaml; do mv -f "$file" "$STAGING/manifests"; done
  images=$(kubeadm config images list --config="$STAGING/kubeadm.yaml")
  manifests=$(json_object manifest_text "${ALL_COMPONENTS[@]}")
  printf '{"manifests":%s,"images":%s,"etcdObjection":%s}' "$manifests" "$(json_string "$images")" "$(json_string "$(external_etcd_error)")"
}
