#!/bin/bash
# Asks this node's etcd member to remove another. The caller looks at the list of members afterwards.
source lib/protocol.sh
source lib/pods.sh
source lib/own-member.sh

main() {
  tell_own_member cluster/member/remove "{\"ID\":\"$MEMBER\"}" >/dev/null
  echo '{}'
}
