#!/bin/bash
# Stops components by taking their manifests away, after backing them up and arming the guard.
source lib/protocol.sh
source lib/pods.sh
source lib/exiting.sh
source lib/proof.sh
source lib/credentials.sh
source lib/backups.sh
source lib/guard.sh
source lib/reserve.sh
source lib/withholding.sh

# With EARLY it answers once the API server takes no more requests, and those in flight end while the next command is
# on its way. Whatever needs the process gone sees to that itself.
main() {
  local component pid components=() left_alone=()
  for component in $COMPONENTS; do
    if [[ $OPTIONAL == *$component* ]] && ! is_untouched "$component"; then left_alone+=("$component"); else components+=("$component"); fi
  done
  take_away "${components[@]}"
  pid=$(pid_of kube-apiserver)
  if [[ -n $EARLY && -n $pid ]] && await_closing "$pid" 60; then
    # A new shell, since a subshell would keep this command's output open, and with it the command.
    bash -O nullglob -c "$(declare -p IN_FLIGHT_SECONDS; declare -f); end_api_server $pid" &>/dev/null 9>&- &
  else
    await_exit "${components[@]}"
  fi
  if ((${#left_alone[@]} > 0)); then echo "{\"leftAlone\":\"${left_alone[*]}\"}"; else echo '{}'; fi
}
