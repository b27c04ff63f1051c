#!/bin/bash
# Restarts the kubelet, which otherwise backs off from its restarted API server and lets mirror pods lag by minutes.
source lib/protocol.sh
source lib/pods.sh
source lib/kubelet.sh

main() {
  restart_kubelet
  echo '{}'
}
