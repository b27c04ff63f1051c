#!/bin/bash
# Asks this node's etcd member, which leads, to hand over to another, and says whom it then takes for the leader.
source lib/protocol.sh
source lib/pods.sh
source lib/own-member.sh

main() {
  local leader=''
  tell_own_member maintenance/transfer-leadership "{\"targetID\":\"$MEMBER\"}" >/dev/null
  [[ ! $(tell_own_member maintenance/status '{}') =~ \"leader\":\"([0-9]+) ]] || leader=${BASH_REMATCH[1]}
  printf '{"leader":"%s"}' "$leader"
}
