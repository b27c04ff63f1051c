#!/bin/bash
# Transfers etcd leadership from this node's member to MEMBER, and reports which member leads afterwards.
source lib/protocol.sh
source lib/local-etcd.sh

main() {
  local leader=''
  post_to_local_etcd maintenance/transfer-leadership "{\"targetID\":\"$MEMBER\"}" >/dev/null
  [[ ! $(post_to_local_etcd maintenance/status '{}') =~ \"leader\":\"([0-9]+) ]] || leader=${BASH_REMATCH[1]}
  printf '{"leader":"%s"}' "$leader"
}
