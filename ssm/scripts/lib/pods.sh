# shellcheck shell=bash
# Finds control-plane pods and checks their health from the node alone, with no API server and under any container
# runtime.
source lib/settings.sh

MANIFESTS=/etc/kubernetes/manifests
# shellcheck disable=SC2034 # other files use it
ALL_COMPONENTS=(etcd kube-apiserver kube-controller-manager kube-scheduler)

# A static pod's UID is its hash: 32 hex digits, where other pods' UIDs have dashes or underscores.
hash_of_process() {
  [[ $(cat "/proc/$1/cgroup" 2>/dev/null) =~ pod([0-9a-f]{32}) ]] && echo "${BASH_REMATCH[1]}"
}

# The UID of a pod that is not static. systemd's cgroup names have underscores in place of its dashes.
uid_of_process() {
  [[ $(cat "/proc/$1/cgroup" 2>/dev/null) =~ pod([0-9a-f]{8}[_-][0-9a-f_-]{27}) ]] && echo "${BASH_REMATCH[1]//_/-}"
}

# The hashes of this component's pods for which the kubelet still has logs. The whole pod name must match, to exclude a
# pod such as etcd-events.
hashes_of() {
  local folder
  for folder in "$POD_LOGS/kube-system_$1"-{"$NODE_NAME","$FORMER_NODE_NAME"}_*/"$1"; do
    [[ $folder =~ _([0-9a-f]{32})/ ]] && echo "${BASH_REMATCH[1]}"
  done
  true
}

# The PID of a component's static pod, or nothing if that pod is not running. A workload that runs a program of the same
# name does not match.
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

# The PID of a self-hosted component, which runs in a pod of its DaemonSet.
self_hosted_pid_of() {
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

latest_self_hosted_log() {
  local log latest=''
  for log in "$POD_LOGS"/kube-system_self-hosted-"$1"-?????_*/"$1"/*.log; do
    [[ -n $latest && ! $log -nt $latest ]] || latest=$log
  done
  echo "$latest"
}

# The PID of the static pod or, if there is no manifest, of the self-hosted pod.
serving_pid_of() {
  local pid
  pid=$(pid_of "$1")
  if [[ -z $pid ]] && lacks_manifest "$1"; then self_hosted_pid_of "$1"; else echo "$pid"; fi
}

# The path of the file that a flag names, inside the process's root, since the file may be mounted from a Secret.
file_of() { echo "/proc/$1/root$(flag_of "$1" "$2")"; }

# Runs a program from the pod's image, without the SSM agent's environment, which may name a proxy.
in_container() (
  for name in $(compgen -e); do [[ $name == PATH ]] || export -n "${name?}"; done
  nsenter --target "$1" --mount --root -- "${@:2}"
)

# send_signal NAME PID. On Ubuntu the SSM agent is a snap, and AppArmor blocks its signals to containers. The fallback
# is a transient systemd unit, which is not confined.
send_signal() {
  local printed
  kill -s "$1" "$2" 2>/dev/null || [[ ! -e /proc/$2 ]] ||
    printed=$(systemd-run --quiet --wait --collect kill -s "$1" "$2" 2>&1) || [[ ! -e /proc/$2 ]] ||
    die "Root could not signal the process $2, either from the SSM agent or through systemd-run: $printed"
}

# etcd_curl FOLDER_OF_CERTIFICATES ARGUMENTS... URL
etcd_curl() {
  local tls=()
  [[ ${*: -1} == http:* ]] || tls=(--cacert "$1/ca.crt" --cert "$1/healthcheck-client.crt" --key "$1/healthcheck-client.key")
  local_curl "${tls[@]}" "${@:2}"
}

# The host:port at which a Kubernetes component listens on this node.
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
    # The request has a client certificate, because a cluster may have turned off anonymous requests.
    [[ $(local_curl --insecure --cert "$(file_of "$pid" kubelet-client-certificate)" \
      --key "$(file_of "$pid" kubelet-client-key)" "https://$(listener_of "$component" "$pid")/readyz") == ok ]]
    ;;
  # A scheduler that cannot fill its caches passes /healthz but schedules nothing. The controller manager has no
  # /readyz.
  kube-scheduler) [[ $(local_curl --insecure "https://$(listener_of "$component" "$pid")/readyz") == ok ]] ;;
  *) [[ $(local_curl --insecure "https://$(listener_of "$component" "$pid")/healthz") == ok ]] ;;
  esac
}

lacks_manifest() { [[ ! -e $MANIFESTS/$1.yaml ]]; }

# The file name alone is not enough: a worker may have a kube-apiserver.yaml that runs a proxy to the API.
has_static_pod() { ! lacks_manifest "$1" && [[ -n $(hashes_of "$1") ]]; }
