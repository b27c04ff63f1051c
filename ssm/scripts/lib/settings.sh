# shellcheck shell=bash
# Reads the settings that programs run with. The kubelet applies its configuration file, then the drop-ins of
# --config-dir, and then its flags.
source lib/protocol.sh

# This file holds the kubelet's last known command line, for use while the kubelet is not running.
KUBELET_ARGUMENTS=$MEMORY/kubelet-arguments

# flag_in COMMAND_LINE_FILE NAME [DEFAULT]
flag_in() {
  local argument previous='' value=${3:-}
  while IFS= read -r -d '' argument; do
    [[ $argument != "--$2="* ]] || value=${argument#*=}
    [[ $previous != "--$2" ]] || value=$argument
    previous=$argument
  done 2>/dev/null <"$1" || true
  echo "$value"
}

# flag_of PID NAME [DEFAULT]
flag_of() { flag_in "/proc/$1/cmdline" "${@:2}"; }

# Skips a kubelet that runs inside a workload, such as kind. Such a kubelet has another root folder.
kubelet_pids() {
  local pid
  for pid in $(pgrep -f '^([^ ]*/)?kubelet( |$)' 2>/dev/null); do
    [[ ! /proc/$pid/root/etc -ef /etc || -z $(flag_of "$pid" kubeconfig) ]] || echo "$pid"
  done
}

save_kubelet_arguments() {
  local pid draft=$KUBELET_ARGUMENTS.$BASHPID
  for pid in $(kubelet_pids); do
    mkdir -p "$MEMORY"
    if cat "/proc/$pid/cmdline" >"$draft" 2>/dev/null && [[ -s $draft ]]; then mv -fT "$draft" "$KUBELET_ARGUMENTS"; else rm -f "$draft"; fi
  done
}

drop_ins_of() (
  shopt -s globstar
  [[ -z $1 ]] || printf '%s\n' "${1%/}"/**/*.conf
)

# kubelet_setting FIELD FLAG DEFAULT. The field is a scalar at the top of a KubeletConfiguration, in YAML or JSON.
kubelet_setting() {
  local file value=$3 pattern="(^|"$'\n'"|[{,][[:space:]]*)\"?$1\"?: *[\"']?([^\"',}#[:space:]]+)"
  for file in "$(flag_in "$KUBELET_ARGUMENTS" config /var/lib/kubelet/config.yaml)" \
    $(drop_ins_of "$(flag_in "$KUBELET_ARGUMENTS" config-dir)"); do
    [[ ! -f $file || ! $(<"$file") =~ $pattern ]] || value=${BASH_REMATCH[2]}
  done
  flag_in "$KUBELET_ARGUMENTS" "$2" "$value"
}

runtime_endpoint() {
  local endpoint
  endpoint=$(kubelet_setting containerRuntimeEndpoint container-runtime-endpoint unix:///run/containerd/containerd.sock)
  echo "unix://${endpoint#unix://}"
}

# Prints the host to put in a URL, to reach a server on this node that is bound to this address.
host_for() {
  case $1 in
  0.0.0.0 | ::) echo 127.0.0.1 ;;
  *:*) echo "[$1]" ;;
  *) echo "$1" ;;
  esac
}

# The kubelet registers under this name, and appends it to the name of each static pod.
node_name() {
  local name
  name=$(flag_in "$KUBELET_ARGUMENTS" hostname-override)
  name=${name:-$(uname -n)}
  echo "${name,,}"
}

# The node name in the kubelet's certificate, if it differs from NODE_NAME. Running pods keep that name when the
# hostname changes.
former_node_name() {
  local subject certificate
  certificate=$(flag_in "$KUBELET_ARGUMENTS" cert-dir /var/lib/kubelet/pki)/kubelet-client-current.pem
  [[ -e $certificate ]] && subject=$(openssl x509 -noout -subject -in "$certificate" 2>/dev/null) || return 0
  [[ ! $subject =~ system:node:([a-z0-9.-]+) || ${BASH_REMATCH[1]} == "$NODE_NAME" ]] || echo "${BASH_REMATCH[1]}"
}

save_kubelet_arguments
NODE_NAME=$(node_name)
# shellcheck disable=SC2034 # other files use it
FORMER_NODE_NAME=$(former_node_name)
# shellcheck disable=SC2034 # other files use it
POD_LOGS=$(kubelet_setting podLogsDir '' /var/log/pods) KUBELET_ROOT=$(flag_in "$KUBELET_ARGUMENTS" root-dir /var/lib/kubelet)
