# shellcheck shell=bash
# Static pods as the node itself sees them, with no API server and under any container runtime.

source lib/settings.sh

MANIFESTS=/etc/kubernetes/manifests
# shellcheck disable=SC2034 # for the operations
ALL_COMPONENTS=(etcd kube-apiserver kube-controller-manager kube-scheduler)

# A static pod's UID is its hash: 32 hex digits, where other pods' UIDs have dashes or underscores.
hash_of_process() {
  [[ $(cat "/proc/$1/cgroup" 2>/dev/null) =~ pod([0-9a-f]{32}) ]] && echo "${BASH_REMATCH[1]}"
}

# The UID of any other pod. systemd's cgroups write it with underscores.
uid_of_process() {
  [[ $(cat "/proc/$1/cgroup" 2>/dev/null) =~ pod([0-9a-f]{8}[_-][0-9a-f_-]{27}) ]] && echo "${BASH_REMATCH[1]//_/-}"
}

# The hashes of this component's pods that the kubelet still has logs of. etcd-events, for one, is another pod.
hashes_of() {
  local folder
  for folder in "$POD_LOGS/kube-system_$1"-{"$NODE_NAME","$FORMER_NODE_NAME"}_*/"$1"; do
    [[ $folder =~ _([0-9a-f]{32})/ ]] && echo "${BASH_REMATCH[1]}"
  done
  true
}

# Prints nothing if the component is not running. A workload that runs a program of the same name is not taken for it.
pid_of() {
  local pid hash
  for pid in $(pgrep -f "^([^ ]*/)?$1( |\$)"); do
    hash=$(hash_of_process "$pid") || continue
    if [[ $(hashes_of "$1") == *"$hash"* ]]; then
      echo "$pid"
      return
    fi
  done
}

# The same for a component that runs as a pod of its DaemonSet.
hosted_pid_of() {
  local pid uid folders
  for pid in $(pgrep -f "^([^ ]*/)?$1( |\$)"); do
    uid=$(uid_of_process "$pid") || continue
    folders=("$POD_LOGS"/kube-system_self-hosted-"$1"-?????_"$uid")
    if ((${#folders[@]} > 0)); then
      echo "$pid"
      return
    fi
  done
}

latest_hosted_log() {
  local log latest=''
  for log in "$POD_LOGS"/kube-system_self-hosted-"$1"-?????_*/"$1"/*.log; do
    [[ -n $latest && ! $log -nt $latest ]] || latest=$log
  done
  echo "$latest"
}

# Of the static pod, or else of the DaemonSet's.
serving_pid_of() {
  local pid
  pid=$(pid_of "$1")
  if [[ -z $pid ]] && is_withheld "$1"; then hosted_pid_of "$1"; else echo "$pid"; fi
}

# The file that a flag names, as the process sees it: it may come from a Secret.
file_of() { echo "/proc/$1/root$(flag_of "$1" "$2")"; }

# Runs a program of the pod's own image. It does not get the SSM agent's environment, which may name a proxy.
in_container() (
  for name in $(compgen -e); do [[ $name == PATH ]] || export -n "${name?}"; done
  nsenter --target "$1" --mount --root -- "${@:2}"
)

# send_signal NAME PID. On Ubuntu the SSM agent is a snap, from which AppArmor lets no signal into a container. A unit
# of systemd's is not confined.
send_signal() {
  local said
  kill -s "$1" "$2" 2>/dev/null || [[ ! -e /proc/$2 ]] ||
    said=$(systemd-run --quiet --wait --collect kill -s "$1" "$2" 2>&1) || [[ ! -e /proc/$2 ]] ||
    die "Root could not signal the process $2, either from the SSM agent or through systemd-run: $said"
}

local_curl() { curl --silent --noproxy '*' --connect-timeout 2 --max-time 4 "$@"; }

# etcd_curl FOLDER_OF_CERTIFICATES ARGUMENTS... URL
etcd_curl() {
  local tls=()
  [[ ${*: -1} == http:* ]] || tls=(--cacert "$1/ca.crt" --cert "$1/healthcheck-client.crt" --key "$1/healthcheck-client.key")
  local_curl "${tls[@]}" "${@:2}"
}

# host:port at which a Kubernetes component listens on this node.
listener_of() {
  local port=6443
  [[ $1 != kube-controller-manager ]] || port=10257
  [[ $1 != kube-scheduler ]] || port=10259
  echo "$(host_for "$(flag_of "$2" bind-address 0.0.0.0)"):$(flag_of "$2" secure-port "$port")"
}

etcd_url_of() { flag_of "$1" advertise-client-urls | cut -d , -f 1; }
# With --listen-client-http-urls, the client URL serves only gRPC.
etcd_http_url_of() {
  if [[ $(flag_of "$1" listen-client-http-urls) =~ ^(https?://)\[?([^],]*)\]?(:[0-9]+) ]]; then
    echo "${BASH_REMATCH[1]}$(host_for "${BASH_REMATCH[2]}")${BASH_REMATCH[3]}"
  else
    etcd_url_of "$1"
  fi
}
etcd_certificates_of() { dirname "$(flag_of "$1" trusted-ca-file)"; }

is_healthy() {
  local component=$1 pid=$2
  [[ -n $pid ]] || return 1
  case $component in
  etcd) [[ $(etcd_curl "$(etcd_certificates_of "$pid")" "$(etcd_http_url_of "$pid")/health") == *'"health":"true"'* ]] ;;
  kube-apiserver)
    # With a client certificate, for clusters that have turned anonymous requests off.
    [[ $(local_curl --insecure --cert "$(file_of "$pid" kubelet-client-certificate)" \
      --key "$(file_of "$pid" kubelet-client-key)" "https://$(listener_of "$component" "$pid")/readyz") == ok ]]
    ;;
  # A scheduler that cannot fill its caches is alive, and schedules nothing. The controller manager has no /readyz.
  kube-scheduler) [[ $(local_curl --insecure "https://$(listener_of "$component" "$pid")/readyz") == ok ]] ;;
  *) [[ $(local_curl --insecure "https://$(listener_of "$component" "$pid")/healthz") == ok ]] ;;
  esac
}

is_withheld() { [[ ! -e $MANIFESTS/$1.yaml ]]; }

# A worker may have a manifest of the same file name, for a proxy to the API.
has_static_pod() { ! is_withheld "$1" && [[ -n $(hashes_of "$1") ]]; }
