#!/bin/bash
# Stages the target kubelet, and reports which arguments it rejects. That kubelet runs as the user nobody, and cannot start.
source lib/protocol.sh
source lib/binaries.sh
source lib/probing.sh

NO_FILE=/dev/null/replank

# The kubelet checks its flags and feature gates before it reads its configuration file, so an error about the missing
# file means that the arguments were accepted.
accepts() {
  local printed status=0
  # The binary is passed as a file descriptor, since only root can enter the staging folder.
  printed=$(with_probe_timeout setpriv --reuid=65534 --regid=65534 --clear-groups --no-new-privs \
    /proc/self/fd/3 "$@" --config="$NO_FILE" 3<"$STAGING/bin/kubelet") || status=$?
  echo "$printed"
  ((status != NO_ANSWER)) || return "$status"
  [[ $printed == *"$NO_FILE"* ]]
}

main() {
  stage_binaries kubelet
  printf '{%s}' "$(rejections)"
}
