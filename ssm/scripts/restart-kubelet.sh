#!/bin/bash
# Restarts the kubelet, which otherwise backs off from its restarted API server and lets mirror pods lag by minutes.
source lib/protocol.sh
source lib/kubelet.sh
source lib/startup.sh
source lib/watchdog.sh

main() {
  await_health "$AFTER"
  restart_kubelet
  await_health "$AFTER"
  # The watchdog can stop now: this is a node's last control-plane operation, and each component has been seen healthy.
  any_manifest_removed || disarm_watchdog
  echo '{}'
}
