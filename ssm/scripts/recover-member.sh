#!/bin/bash
# Starts a lone etcd member on the snapshot from after its API server stopped, if that can lose no write.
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
