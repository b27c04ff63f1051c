#!/bin/bash
# Asks each etcd member about itself. Changes nothing.
source lib/protocol.sh
source lib/pods.sh
source lib/etcd-answers.sh

reach() { etcd_curl "$PKI/etcd" "$@"; }

main() {
  local endpoints
  read -ra endpoints <<<"$ENDPOINTS"
  json_object describe_member "${endpoints[@]}"
}
