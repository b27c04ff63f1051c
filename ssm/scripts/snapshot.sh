#!/bin/bash
# Takes a snapshot of this node's etcd member, verifies it, and keeps it in the backup folder.
source lib/protocol.sh
source lib/snapshots.sh

main() {
  take_snapshot "$BACKUP/etcd.db"
  describe_snapshot "$BACKUP/etcd.db"
}
