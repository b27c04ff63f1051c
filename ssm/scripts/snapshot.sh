#!/bin/bash
# Takes a snapshot of this node's etcd member, verifies it, and keeps it in the backup folder.
source lib/protocol.sh
source lib/snapshots.sh

main() {
  # Every run writes its draft under the same name, so that a killed run's draft is overwritten. Two runs take turns.
  exec 8<"$STATE"
  flock --wait 1200 8 || die "Another replank run has been taking a snapshot for twenty minutes."
  take_snapshot "$BACKUP/etcd.db"
  describe_snapshot "$BACKUP/etcd.db"
}
