#!/bin/bash
# Has etcd give a member another peer URL, through the first endpoint that will. The caller looks at the list afterwards.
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
