#!/bin/bash
# Builds an etcd data folder beside the folder in use, from the node's own copy of a snapshot or else from the copy in S3.
source lib/protocol.sh
source lib/secrets.sh
source lib/unpacking.sh

main() {
  local file snapshot='' downloaded=false url
  mkdir -p "$BACKUP"
  for file in "$STATE"/backups/*/etcd.db; do [[ $(checksum_of "$file") != "$SHA256" ]] || snapshot=$file; done
  if [[ -z $snapshot ]]; then
    snapshot=$BACKUP/etcd.db
    downloaded=true
    url=$(unseal "$SEALED_URL")
    # The URL is passed on standard input, so that no process list shows it.
    quietly curl --silent --show-error --fail --retry 3 --connect-timeout 10 --output "$snapshot.draft" --config - <<<"url = \"$url\""
    [[ $(checksum_of "$snapshot.draft") == "$SHA256" ]] || die "What came from S3 is not the snapshot that the run took."
    mv -fT "$snapshot.draft" "$snapshot"
  fi
  unpack "$snapshot" "--bump-revision=$BUMP" --mark-compacted
  printf '{"downloaded":%s}' "$downloaded"
}
