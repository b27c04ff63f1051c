#!/bin/bash
# Stages the target kubelet, and asks it which arguments it rejects. It runs as nobody, and cannot start.
source lib/protocol.sh
source lib/binaries.sh
source lib/probing.sh

NO_FILE=/dev/null/replank

# It checks its flags and gates before it reads its configuration, so to miss that file is to have accepted them.
accepts() {
  local said status=0
  # Through a descriptor, since the staging folder is closed to all but root.
  said=$(in_time setpriv --reuid=65534 --regid=65534 --clear-groups --no-new-privs \
    /proc/self/fd/3 "$@" --config="$NO_FILE" 3<"$STAGING/bin/kubelet") || status=$?
  echo "$said"
  ((status != NO_ANSWER)) || return "$status"
  [[ $said == *"$NO_FILE"* ]]
}

main() {
  stage kubelet
  printf '{%s}' "$(rejections)"
}
