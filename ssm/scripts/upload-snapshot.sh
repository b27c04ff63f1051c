#!/bin/bash
# Uploads the snapshot to a presigned S3 URL, which accepts only content with the checksum SHA256.
source lib/protocol.sh

main() {
  quietly curl --silent --show-error --fail --retry 3 --connect-timeout 10 --header 'Expect:' \
    --header "x-amz-checksum-sha256: $SHA256" --upload-file "$BACKUP/etcd.db" "$URL"
  echo '{}'
}
