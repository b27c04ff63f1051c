#!/bin/bash
# Removes MEMBER from etcd, through this node's member. The caller checks the member list afterwards.
source lib/protocol.sh
source lib/local-etcd.sh

main() {
  post_to_local_etcd cluster/member/remove "{\"ID\":\"$MEMBER\"}" >/dev/null
  echo '{}'
}
