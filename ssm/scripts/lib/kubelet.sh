# shellcheck shell=bash
# The kubelet's systemd service, and the files that an in-place upgrade changes.
source lib/settings.sh

# Prints the path of an installed binary, or nothing if the node lacks the binary.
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

# If the health endpoint is turned off, any answer at the kubelet's main port shows that the kubelet has started.
is_kubelet_healthy() {
  local port
  save_kubelet_arguments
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
  local since printed deadline=$((SECONDS + 60))
  since=$(date +%s)
  printed=$(systemctl restart kubelet 2>&1) || die "The kubelet did not start. ${printed%%$'\n'*} Its log says: $(kubelet_log_since "$since")"
  until is_kubelet_healthy; do
    ((SECONDS < deadline)) || die "The kubelet is not healthy a minute after its restart. It said: $(kubelet_log_since "$since")"
    sleep 0.2
  done
}
