# shellcheck shell=bash
# A temporary static pod (a "stand-in" in file names and labels) runs a self-hosted component while its DaemonSet
# changes, and needs no API server. It holds the component's port, so the DaemonSet's pod keeps exiting until the
# temporary pod stops. Its manifest is stored where a backup would be, so that the watchdog installs it again if the run
# goes silent with neither pod running.
source lib/manifests.sh

STAND_IN=$BACKUP/manifests/$COMPONENT.yaml

is_stably_healthy() {
  local pid
  pid=$("$1" "$COMPONENT")
  is_healthy "$COMPONENT" "$pid" && sleep 0.5 && [[ $("$1" "$COMPONENT") == "$pid" ]] && is_healthy "$COMPONENT" "$pid"
}

# The self-hosted process gets three seconds to finish requests in flight. The kubelet restarts that pod, so each new
# process is killed until the temporary pod has the port.
switch_to_temporary_pod() {
  local pid first deadline=$((SECONDS + 120)) grace_deadline=$((SECONDS + 3))
  first=$(self_hosted_pid_of "$COMPONENT")
  ! lacks_manifest "$COMPONENT" || install_manifest "$COMPONENT" "$STAND_IN"
  [[ -z $first ]] || send_signal TERM "$first"
  while ((SECONDS < deadline)); do
    pid=$(self_hosted_pid_of "$COMPONENT")
    if [[ -z $pid ]]; then
      ! is_stably_healthy pid_of || return 0
    elif [[ $pid != "$first" ]] || ((SECONDS > grace_deadline)); then
      send_signal KILL "$pid"
    fi
    sleep 0.1
  done
  return 1
}

last_lines_of() { cat /dev/null "$@" | cut -d ' ' -f 4- | last_lines 8; }
