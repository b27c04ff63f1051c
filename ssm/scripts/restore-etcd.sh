#!/bin/bash
# Starts this node's etcd member on the data that unpack-snapshot.sh prepared.
source lib/protocol.sh
source lib/etcd-data.sh

main() {
  # These components are stopped again, because the watchdog restarts them if the run was silent for long.
  stop_static_pods kube-apiserver kube-controller-manager kube-scheduler
  start_on_unpacked_data
  echo '{}'
}
