#!/bin/bash
# Stops static pods by removing their manifests, after backing them up and arming the watchdog.
source lib/protocol.sh
source lib/forwarding.sh
source lib/stop-static-pods.sh

# With EARLY, the operation answers as soon as the API server has closed its listener, and requests in flight finish
# while the next command is being sent. An operation that needs the process gone waits for that itself.
main() {
  local component pid components=() left_alone=()
  for component in $COMPONENTS; do
    if [[ $OPTIONAL == *$component* ]] && ! is_untouched "$component"; then left_alone+=("$component"); else components+=("$component"); fi
  done
  resume_forwarding
  remove_manifests "${components[@]}"
  pid=$(pid_of kube-apiserver)
  { [[ -n $EARLY && -n $pid ]] && record_listener_closed "$pid"; } || await_exit "${components[@]}"
  if ((${#left_alone[@]} > 0)); then echo "{\"leftAlone\":\"${left_alone[*]}\"}"; else echo '{}'; fi
}
