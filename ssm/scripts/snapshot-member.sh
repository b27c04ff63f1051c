#!/bin/bash
# Takes a snapshot of a single-member etcd whose API server has stopped, and records proof that the API server stays stopped.
source lib/protocol.sh
source lib/no-writes-proof.sh
source lib/process-exit.sh
source lib/snapshots.sh

main() {
  ! lacks_manifest kube-apiserver || await_exit kube-apiserver
  if ! lacks_manifest kube-apiserver || [[ -n $(pid_of kube-apiserver) ]]; then
    die "The API server is back, so a snapshot would not have every write."
  fi
  # The proof is recorded first, so that it covers the time that the snapshot takes.
  mkdir -p "$BACKUP"
  [[ -e $BACKUP/etcd-final.db ]] || record_proof
  take_snapshot "$BACKUP/etcd-final.db"
  echo '{}'
}
