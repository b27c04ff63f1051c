#!/bin/bash
# Reports each etcd member's version, health, status and member list. Changes nothing.
source lib/protocol.sh
source lib/etcd-member-status.sh
source lib/pods.sh

etcd_request() { etcd_curl "$PKI/etcd" "$@"; }

main() {
  local endpoints
  read -ra endpoints <<<"$ENDPOINTS"
  json_object describe_member "${endpoints[@]}"
}
