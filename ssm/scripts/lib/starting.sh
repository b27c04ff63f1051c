# shellcheck shell=bash
# How a component fares whose manifest has been placed.

# The log of the latest container that has started since the manifest was placed. The kubelet may keep no other.
latest_log() {
  local log latest=$STATE/placed/$1
  for log in "$POD_LOGS/kube-system_$1"-{"$NODE_NAME","$FORMER_NODE_NAME"}_*/"$1"/*.log; do
    [[ ! $log -nt $latest ]] || latest=$log
  done
  [[ $latest != *.log ]] || echo "$latest"
}

# Restarted, and not running. A log is named after the restart count, and exists, empty, a moment before its process does.
is_crashing() {
  local log quiet_for
  log=$(latest_log "$1")
  [[ -e $STATE/placed/$1 && -n $log && $log != */0.log ]] && ! is_withheld "$1" || return 1
  quiet_for=$(($(date +%s) - $(stat -c %Y "$log" 2>/dev/null || date +%s)))
  [[ -s $log ]] || ((quiet_for >= 10)) || return 1
  # Last, so that a process that starts during this very check is seen.
  [[ -z $(pid_of "$1") ]]
}

version_of() { in_container "$1" "$(readlink "/proc/$1/exe")" --version 2>/dev/null | head -n 1 || true; }

# await_health COMPONENTS [VERSION]. For a command that was sent ahead of its turn, and builds on these components.
await_health() {
  local component pid deadline=$((SECONDS + 20))
  for component in $1; do
    pid=''
    until is_healthy "$component" "$pid"; do
      ((SECONDS < deadline)) || defer "$component is not healthy yet."
      sleep 0.1
      [[ -z $pid || ! -e /proc/$pid ]] || continue
      ! is_crashing "$component" || defer "$component keeps exiting."
      pid=$(pid_of "$component")
      [[ -z $pid || -z ${2:-} || $(version_of "$pid") == *"$2"* ]] || pid=''
    done
  done
}
