#!/bin/bash
# Starts this node's etcd member on the snapshot that was unpacked for it.
source lib/protocol.sh
source lib/pods.sh
source lib/exiting.sh
source lib/proof.sh
source lib/credentials.sh
source lib/backups.sh
source lib/guard.sh
source lib/reserve.sh
source lib/withholding.sh
source lib/unpacking.sh

main() {
  # Once more, since the guard starts them again if replank was away for long.
  withhold kube-apiserver kube-controller-manager kube-scheduler
  start_on_unpacked_data
  echo '{}'
}
