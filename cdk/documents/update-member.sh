#!/bin/bash
# Asks this node's etcd member to give a member another peer URL. The caller looks at the list of members afterwards.
source lib/protocol.sh
source lib/pods.sh
source lib/own-member.sh

main() {
  tell_own_member cluster/member/update "{\"ID\":\"$MEMBER\",\"peerURLs\":[\"$PEER_URL\"]}" >/dev/null
  echo '{}'
}
