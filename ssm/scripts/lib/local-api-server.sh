# shellcheck shell=bash
# Points kubectl and kubeadm at this node's own API server.
source lib/pods.sh

# Writes a copy of admin.conf that points at this node's API server, and removes the copy when the operation ends. The
# original points at the load balancer, and an internal load balancer drops a connection that it routes back to the
# caller.
use_local_api_server() {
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

# For an operation that takes no lock, and so must not share its copy of admin.conf with another operation.
use_local_api_server_unlocked() {
  ADMIN_CONF=$MEMORY/admin-$$.conf
  use_local_api_server
}
