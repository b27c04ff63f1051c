#!/bin/bash
# Changes an etcd member's peer URL, through the first endpoint that accepts. The caller checks the member list afterwards.
source lib/protocol.sh
source lib/pods.sh

main() {
  local endpoint endpoints
  read -ra endpoints <<<"$ENDPOINTS"
  for endpoint in "${endpoints[@]}"; do
    ! etcd_curl "$PKI/etcd" --fail --output /dev/null --data "{\"ID\":\"$MEMBER\",\"peerURLs\":[\"$PEER_URL\"]}" \
      "$endpoint/v3/cluster/member/update" || break
  done
  echo '{}'
}
