# shellcheck shell=bash
# Restarts the kubelet after its version has changed.
source lib/kubelet.sh
source lib/process-exit.sh

# A kubelet of another version may hash the same manifests differently, and then restarts every static pod. This waits
# for the old API server to exit, so that a later health check does not mistake the old process for the new.
restart_changed_kubelet() {
  local api_server etcd deadline
  api_server=$(pid_of kube-apiserver) etcd=$(pid_of etcd)
  restart_kubelet
  [[ -z $api_server ]] || await_api_server_exit "$api_server" 20
  [[ -n $etcd ]] && is_self_hosted || return 0
  deadline=$((SECONDS + 20))
  while is_healthy etcd "$etcd"; do
    ((SECONDS < deadline)) || return 0
    sleep 0.5
  done
  await_next_etcd "$etcd"
}
