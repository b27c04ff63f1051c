#!/bin/bash
# Takes a snapshot of an external etcd through its JSON gateway, verifies it, and keeps it in the backup folder.
source lib/protocol.sh
source lib/external-etcd.sh
source lib/snapshots.sh

# Each line of the stream is a JSON message that holds a part of the snapshot in base64.
blobs_in() {
  local line
  while IFS= read -r line || [[ -n $line ]]; do
    [[ ! $line =~ \"blob\":\"([^\"]*) ]] || echo "${BASH_REMATCH[1]}"
  done <"$1"
}

fetch_from() {
  etcd_request --fail --max-time 1500 --data '{}' --output "$2.stream" "$1/v3/maintenance/snapshot" &&
    blobs_in "$2.stream" | base64 --decode >"$2.draft" && has_valid_checksum "$2.draft" && sync "$2.draft" && mv -T "$2.draft" "$2"
}

main() {
  local server snapshot=$BACKUP/etcd.db
  mkdir -p "$BACKUP"
  read_etcd_client_flags
  for server in "${SERVERS[@]}"; do [[ -e $snapshot ]] || fetch_from "$server" "$snapshot" || true; done
  rm -f "$snapshot".{stream,draft}
  [[ -e $snapshot ]] || die "No server of the external etcd (${SERVERS[*]}) gave a whole snapshot to the API server's certificate."
  describe_snapshot "$snapshot"
}
