# shellcheck shell=bash
# The target kubeadm and kubectl. They get an empty environment, or its proxy settings would end up in manifests.

# Without the CA's key, every phase of init insists on a super-admin.conf, which a node that joined does not have. It is
# shown one, in a mount namespace of its own.
# shellcheck disable=SC2016
WITH_SUPER_ADMIN='mkdir -p view && mount -t tmpfs view view && mkdir view/.real && mount --rbind /etc/kubernetes view/.real &&
  (cd view && ln -s .real/* . && ln -s admin.conf super-admin.conf) && mount --rbind view /etc/kubernetes && exec "$@"'

kubeadm() {
  local prefix=(env -i PATH="$PATH" KUBEADM_INIT_DRYRUN_DIR="${DRY_RUN:-$STAGING/manifests}")
  [[ $1 != init || -e /etc/kubernetes/pki/ca.key || -e /etc/kubernetes/super-admin.conf ]] ||
    prefix=(unshare --mount sh -c "$WITH_SUPER_ADMIN" sh "${prefix[@]}")
  (cd "$STAGING" && umask 022 && "${prefix[@]}" "${KUBEADM:-$STAGING/bin/kubeadm}" "$@")
}

# Before the prepull has staged the target's, the node's own will do.
kubectl() {
  local program=$STAGING/bin/kubectl
  [[ -e $program ]] || program=$(type -P kubectl)
  env -i "$program" --kubeconfig="$ADMIN_CONF" --cache-dir="$STAGING/cache" --request-timeout=20s "$@"
}

# For an operation that takes no lock, and so must not share its copy of admin.conf with one that does.
use_own_api_server_unlocked() {
  ADMIN_CONF=$MEMORY/admin-$$.conf
  use_own_api_server
}

# Makes a copy of admin.conf, for as long as the operation lasts, that leads to this node's own API server. The original
# leads to the load balancer, and an internal one drops a connection that it routes back to its caller.
use_own_api_server() {
  local pid host line
  pid=$(serving_pid_of kube-apiserver)
  [[ -n $pid ]] || die "The API server is not running on this node."
  host=$(host_for "$(flag_of "$pid" advertise-address)")
  trap 'rm -f "$ADMIN_CONF"' EXIT
  while IFS= read -r line || [[ -n $line ]]; do
    [[ ! $line =~ ^(\ +server:\ ) ]] || line=${BASH_REMATCH[1]}https://$host:$(flag_of "$pid" secure-port 6443)
    printf '%s\n' "$line"
  done </etc/kubernetes/admin.conf >"$ADMIN_CONF"
}

# kubeadm takes an empty value for no patches, and refuses a folder that is missing.
patches_flag() { if [[ -d $PATCHES ]]; then echo "--patches=$PATCHES"; else echo --patches=; fi; }
