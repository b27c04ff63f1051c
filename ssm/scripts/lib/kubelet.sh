# shellcheck shell=bash
# The kubelet's service, and the files that an upgrade in place changes.

# Where this node has a binary installed, if it has it.
installed_path_of() {
  if [[ $1 == kubelet && $(systemctl show --property=ExecStart kubelet) =~ path=([^ ]*/kubelet)\  ]]; then
    readlink -f "${BASH_REMATCH[1]}"
  elif type -P "$1" >/dev/null; then
    readlink -f "$(type -P "$1")"
  fi
}

kubelet_files() {
  local name
  echo /var/lib/kubelet/{config.yaml,instance-config.yaml,kubeadm-flags.env} /etc/kubernetes/kubelet.conf
  for name in kubelet kubeadm kubectl; do installed_path_of "$name"; done
}

# A kubelet whose health endpoint is turned off shows that it has started by answering at its own port.
is_kubelet_healthy() {
  local port
  note_kubelet_arguments
  port=$(kubelet_setting healthzPort healthz-port 10248)
  if [[ $port != 0 ]]; then
    [[ $(local_curl "http://$(host_for "$(kubelet_setting healthzBindAddress healthz-bind-address 127.0.0.1)"):$port/healthz") == ok ]]
  else
    local_curl --insecure --output /dev/null \
      "https://$(host_for "$(kubelet_setting address address 0.0.0.0)"):$(kubelet_setting port port 10250)/healthz"
  fi
}

kubelet_log_since() { journalctl -u kubelet -o cat -n 3000 --since="@$1" | last_lines 8; }

restart_kubelet() {
  local since said deadline=$((SECONDS + 60))
  since=$(date +%s)
  said=$(systemctl restart kubelet 2>&1) || die "The kubelet did not start. ${said%%$'\n'*} Its log says: $(kubelet_log_since "$since")"
  until is_kubelet_healthy; do
    ((SECONDS < deadline)) || die "The kubelet is not healthy a minute after its restart. It said: $(kubelet_log_since "$since")"
    sleep 0.2
  done
}

# A kubelet of another version may hash the same manifests differently, and then restarts every static pod. The old API
# server gets time to go, so that nobody takes its health for that of its successor.
start_other_kubelet() {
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
