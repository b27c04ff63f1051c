#!/bin/bash
# Restarts the kubelet, which otherwise backs off from its restarted API server and lets mirror pods lag by minutes.
source lib/protocol.sh
source lib/pods.sh
source lib/starting.sh
source lib/kubelet.sh
source lib/guard.sh

main() {
  await_health "$AFTER"
  restart_kubelet
  await_health "$AFTER"
  # This is the last thing that happens to a node, after each of its components has been seen healthy.
  anything_withheld || disarm_guard
  echo '{}'
}
