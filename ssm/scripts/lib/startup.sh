# shellcheck shell=bash
# Checks whether a component has started since its manifest was installed.
source lib/pods.sh

# The log of the latest container that has started since the manifest was installed. The kubelet may have deleted
# earlier logs.
latest_log() {
  local log latest=$STATE/placed/$1
  for log in "$POD_LOGS/kube-system_$1"-{"$NODE_NAME","$FORMER_NODE_NAME"}_*/"$1"/*.log; do
    [[ ! $log -nt $latest ]] || latest=$log
  done
  [[ $latest != *.log ]] || echo "$latest"
}

# Whether the component has been restarted and is not running. A log is named after the restart count, and exists,
# empty, a moment before the process starts.
is_crashing() {
  local log quiet_for
  log=$(latest_log "$1")
  [[ -e $STATE/placed/$1 && -n $log && $log != */0.log ]] && ! lacks_manifest "$1" || return 1
  quiet_for=$(($(date +%s) - $(stat -c %Y "$log" 2>/dev/null || date +%s)))
  [[ -s $log ]] || ((quiet_for >= 10)) || return 1
  # This test comes last, so that it sees a process that started during the other tests.
  [[ -z $(pid_of "$1") ]]
}

version_of() { head -n 1 <(in_container "$1" "$(readlink "/proc/$1/exe")" --version 2>/dev/null); }

# await_health COMPONENTS [VERSION]. For a command that was sent before the previous step was verified. Defers the
# command unless these components become healthy.
await_health() {
  local component pid deadline=$((SECONDS + 20))
  for component in $1; do
    pid=''
    until is_healthy "$component" "$pid"; do
      ((SECONDS < deadline)) || defer "$component is not healthy yet."
      # Each check starts curl, which would take a small node's processor from the component that is starting.
      if [[ -n $pid ]]; then sleep 0.25; else sleep 0.1; fi
      [[ -z $pid || ! -e /proc/$pid ]] || continue
      ! is_crashing "$component" || defer "$component keeps exiting."
      pid=$(pid_of "$component")
      [[ -z $pid || -z ${2:-} || $(version_of "$pid") == *"$2"* ]] || pid=''
    done
  done
}
