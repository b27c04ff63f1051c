#!/bin/bash
# Takes a snapshot of a lone etcd member whose API server has stopped, with the proof that it stays stopped.
source lib/protocol.sh
source lib/pods.sh
source lib/exiting.sh
source lib/proof.sh
source lib/snapshots.sh

main() {
  ! is_withheld kube-apiserver || await_exit kube-apiserver
  if ! is_withheld kube-apiserver || [[ -n $(pid_of kube-apiserver) ]]; then
    die "The API server is back, so a snapshot would not have every write."
  fi
  # The proof comes first, so that it covers the time that the snapshot takes.
  mkdir -p "$BACKUP"
  [[ -e $BACKUP/etcd-final.db ]] || note_proof
  take_snapshot "$BACKUP/etcd-final.db"
  echo '{}'
}
