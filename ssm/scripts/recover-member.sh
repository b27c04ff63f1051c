#!/bin/bash
# Restores a single-member etcd from the snapshot that was taken after its API server stopped, if no write can be lost.
source lib/protocol.sh
source lib/etcd-data.sh

main() {
  if [[ ! -d $UNPACKED || -d $UNPACKED/member ]]; then
    if [[ ! -e $BACKUP/etcd-final.db || -n $(pid_of kube-apiserver) ]] || ! proof_holds; then
      rm -f "$UNPACKER"
      die "etcd does not start on its data, and the node cannot prove that no API server has run since its last snapshot." \
        "Repair etcd, or accept the loss of recent writes with replank restore."
    fi
    unpack "$BACKUP/etcd-final.db"
  fi
  start_on_unpacked_data
  echo '{}'
}
