# shellcheck shell=bash
# Runs the target kubeadm and kubectl with an empty environment. kubeadm would otherwise copy proxy settings into
# manifests.
source lib/protocol.sh

# Without the CA's key, every phase of `kubeadm init` requires super-admin.conf, which a node that joined does not have.
# This command links that name to admin.conf, in a private mount namespace.
# shellcheck disable=SC2016
WITH_SUPER_ADMIN='mkdir -p view && mount -t tmpfs view view && mkdir view/.real && mount --rbind /etc/kubernetes view/.real &&
  (cd view && ln -s .real/* . && ln -s admin.conf super-admin.conf) && mount --rbind view /etc/kubernetes && exec "$@"'

kubeadm() {
  local prefix=(env -i PATH="$PATH" KUBEADM_INIT_DRYRUN_DIR="${DRY_RUN:-$STAGING/manifests}")
  [[ $1 != init || -e /etc/kubernetes/pki/ca.key || -e /etc/kubernetes/super-admin.conf ]] ||
    prefix=(unshare --mount sh -c "$WITH_SUPER_ADMIN" sh "${prefix[@]}")
  (cd "$STAGING" && umask 022 && "${prefix[@]}" "${KUBEADM:-$STAGING/bin/kubeadm}" "$@")
}

# Uses the node's own kubectl until the prepull has staged the target version.
kubectl() {
  local program=$STAGING/bin/kubectl
  [[ -e $program ]] || program=$(type -P kubectl)
  env -i "$program" --kubeconfig="$ADMIN_CONF" --cache-dir="$STAGING/cache" --request-timeout=20s "$@"
}

# kubeadm accepts an empty --patches, but not a folder that is missing.
patches_flag() { if [[ -d $PATCHES ]]; then echo "--patches=$PATCHES"; else echo --patches=; fi; }
