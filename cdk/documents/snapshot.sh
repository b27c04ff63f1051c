#!/bin/bash
# Takes a snapshot through etcd itself, verifies it, and keeps it in the backup folder.
source lib/protocol.sh
source lib/pods.sh
source lib/snapshots.sh

main() {
  local snapshot=$BACKUP/etcd.db
  take_snapshot "$snapshot"
  printf '{"path":"%s","bytes":%s,"sha256":"%s"}' "$snapshot" "$(stat -c %s "$snapshot")" "$(checksum_of "$snapshot")"
}
