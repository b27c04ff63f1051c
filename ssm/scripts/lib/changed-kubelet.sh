# shellcheck shell=bash
# Restarts the kubelet after its version has changed.
source lib/forwarding.sh
source lib/kubelet.sh
source lib/process-exit.sh

# A new kubelet would stop etcd and the API server at once. The API server needs etcd to shut down, so it would keep its
# connections open and let their requests hang. Told to stop first, it closes them in good order.
close_api_server() {
  local pid
  [[ -n $STOP_API_SERVER ]] || return 0
  resume_forwarding
  pid=$(pid_of kube-apiserver)
  # A second signal would end an API server without waiting for its requests in flight.
  [[ -n $pid ]] && ! is_listener_closed "$pid" || return 0
  send_signal TERM "$pid"
  record_listener_closed "$pid" || true
}

# A kubelet of another version may hash the same manifests differently, and then restarts every static pod. This waits
# for the old API server to exit, so that a later health check does not mistake the old process for the new.
restart_changed_kubelet() {
  local api_server etcd pid deadline others=''
  api_server=$(pid_of kube-apiserver) etcd=$(pid_of etcd)
  if [[ -n $STOP_API_SERVER && -n $api_server ]]; then
    await_requests_in_flight "$api_server"
    others="$etcd $(pid_of kube-controller-manager) $(pid_of kube-scheduler)"
  fi
  restart_kubelet
  [[ -z $api_server ]] || await_api_server_exit "$api_server" 20
  # The kubelet starts its new pods at once, but stops the old ones only after it has reached an API server. Until then each
  # new pod would find its port in use, and back off for longer every time.
  for pid in $others; do ! hash_of_process "$pid" >/dev/null || send_signal TERM "$pid"; done
  [[ -n $etcd ]] && is_self_hosted || return 0
  deadline=$((SECONDS + 20))
  while is_healthy etcd "$etcd"; do
    ((SECONDS < deadline)) || return 0
    sleep 0.5
  done
  await_next_etcd "$etcd"
}
