# shellcheck shell=bash
# The settings that programs run with. A kubelet takes its file, then the drop-ins of --config-dir, and then its flags.

# The command line with which the kubelet was last seen, for when it is not running.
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

# A kubelet that a workload runs, as kind does, has another root folder.
kubelet_pids() {
  local pid
  for pid in $(pgrep -f '^([^ ]*/)?kubelet( |$)' 2>/dev/null); do
    [[ ! /proc/$pid/root/etc -ef /etc || -z $(flag_of "$pid" kubeconfig) ]] || echo "$pid"
  done
}

note_kubelet_arguments() {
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

# The host in a URL by which this node reaches what is bound to an address.
host_for() {
  case $1 in
  0.0.0.0 | ::) echo 127.0.0.1 ;;
  *:*) echo "[$1]" ;;
  *) echo "$1" ;;
  esac
}

# The name under which the kubelet registers, and which ends the name of each static pod.
node_name() {
  local name
  name=$(flag_in "$KUBELET_ARGUMENTS" hostname-override)
  name=${name:-$(uname -n)}
  echo "${name,,}"
}

# The name in the kubelet's certificate, if that is another. Its pods keep it when the hostname changes under them.
former_node_name() {
  local subject certificate
  certificate=$(flag_in "$KUBELET_ARGUMENTS" cert-dir /var/lib/kubelet/pki)/kubelet-client-current.pem
  [[ -e $certificate ]] && subject=$(openssl x509 -noout -subject -in "$certificate" 2>/dev/null) || return 0
  [[ ! $subject =~ system:node:([a-z0-9.-]+) || ${BASH_REMATCH[1]} == "$NODE_NAME" ]] || echo "${BASH_REMATCH[1]}"
}

note_kubelet_arguments
NODE_NAME=$(node_name)
# shellcheck disable=SC2034 # for the operations
FORMER_NODE_NAME=$(former_node_name)
# shellcheck disable=SC2034 # for the operations
POD_LOGS=$(kubelet_setting podLogsDir '' /var/log/pods) KUBELET_ROOT=$(flag_in "$KUBELET_ARGUMENTS" root-dir /var/lib/kubelet)
