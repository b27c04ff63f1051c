# shellcheck shell=bash
# A stand-in: a static pod that does a self-hosted component's work while its DaemonSet changes. It needs no API. It
# has the component's port, so the DaemonSet's pod keeps exiting until it has gone. Its manifest is kept where a backup
# would be, so that the guard places it again if replank goes silent with neither running.

STAND_IN=$BACKUP/manifests/$COMPONENT.yaml

holds_health() {
  local pid
  pid=$("$1" "$COMPONENT")
  is_healthy "$COMPONENT" "$pid" && sleep 0.5 && [[ $("$1" "$COMPONENT") == "$pid" ]] && is_healthy "$COMPONENT" "$pid"
}

# Requests in flight get three seconds. The kubelet starts the pod again, and that too is ended until the port is taken.
take_over() {
  local pid first deadline=$((SECONDS + 120)) patience=$((SECONDS + 3))
  first=$(hosted_pid_of "$COMPONENT")
  ! is_withheld "$COMPONENT" || place "$COMPONENT" "$STAND_IN"
  [[ -z $first ]] || send_signal TERM "$first"
  while ((SECONDS < deadline)); do
    pid=$(hosted_pid_of "$COMPONENT")
    if [[ -z $pid ]]; then
      ! holds_health pid_of || return 0
    elif [[ $pid != "$first" ]] || ((SECONDS > patience)); then
      send_signal KILL "$pid"
    fi
    sleep 0.1
  done
  return 1
}

last_lines_of() { cat /dev/null "$@" | cut -d ' ' -f 4- | last_lines 8; }
