#!/bin/bash
# Reports those of the API objects in LIST that exist. Changes nothing.
source lib/protocol.sh
source lib/pods.sh
source lib/kubeadm.sh

main() {
  local line
  # It takes no lock, so it must not share its copy with an operation that does.
  ADMIN_CONF=$MEMORY/admin-$$.conf
  use_own_api_server
  printf '{"found":['
  base64 --decode <<<"$LIST" | kubectl get --ignore-not-found --output=json --filename=- | while read -r line; do printf %s "$line"; done
  printf ']}'
}
