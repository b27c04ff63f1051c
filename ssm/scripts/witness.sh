#!/bin/bash
# Watches components for some seconds, until each is healthy or crashing, and reports their status.
source lib/protocol.sh
source lib/startup.sh

recent_log_lines() {
  local log
  log=$(latest_log "$1")
  ! lacks_manifest "$1" || log=$(latest_self_hosted_log "$1")
  if [[ -s $log ]]; then
    cut -d ' ' -f 4- "$log" | last_lines 8
  elif [[ -e $STATE/placed/$1 ]]; then
    journalctl -u kubelet -o cat -n 200 --since "@$(stat -c %Y "$STATE/placed/$1")" 2>/dev/null | while IFS= read -r line; do
      [[ $line != E*"$1"* || $line == *'connection refused'* ]] || echo "kubelet: $line"
    done | tail -n 3
  fi | cut -c 1-500
}

declare -A healthy_pid=() holds=() versions=()

# A component counts as healthy once the same process has passed two polls, half a second apart.
poll_health() {
  local pid
  pid=$(serving_pid_of "$1")
  holds[$1]=false
  if is_healthy "$1" "$pid"; then
    [[ ${healthy_pid[$1]:-} != "$pid" ]] || holds[$1]=true
    healthy_pid[$1]=$pid
  else
    healthy_pid[$1]=
  fi
}

# Waits half a second between polls. Unless WATCH_SECONDS is 0, that time is used to read the version of each healthy
# process.
wait_between_polls() {
  local component pid
  sleep 0.5 &
  for component in "${!healthy_pid[@]}"; do
    pid=${healthy_pid[$component]}
    [[ $WATCH_SECONDS == 0 || -z $pid || -n ${versions[$pid]:-} ]] || versions[$pid]=$(version_of "$pid")
  done
  wait
}

describe() {
  local pid version='' manifest='' log=''
  pid=$(serving_pid_of "$1")
  lacks_manifest "$1" || manifest=$(digest_of "$MANIFESTS/$1.yaml")
  if ${holds[$1]}; then
    version=${versions[${pid:-0}]:-}
  else
    log=$(recent_log_lines "$1" || true)
  fi
  printf '{"manifest":"%s","hash":"%s","version":%s,"healthy":%s,"crashing":%s,"log":%s}' \
    "$manifest" "$(hash_of_process "${pid:-0}" || uid_of_process "${pid:-0}" || true)" "$(json_string "$version")" "${holds[$1]}" \
    "$(json_test is_crashing "$1")" "$(json_string "$log")"
}

main() {
  local components component settled=false polls=0
  read -ra components <<<"$COMPONENTS"
  until $settled || ((polls >= 2 && SECONDS >= WATCH_SECONDS)); do
    ((polls++ == 0)) || wait_between_polls
    settled=true
    for component in "${components[@]}"; do
      poll_health "$component"
      ${holds[$component]} || is_crashing "$component" || settled=false
    done
  done
  json_object describe "${components[@]}"
}
