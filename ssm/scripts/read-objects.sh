#!/bin/bash
# Reports those of the API objects in LIST that exist. Changes nothing.
source lib/protocol.sh
source lib/kubeadm.sh
source lib/local-api-server.sh

main() {
  local line
  use_local_api_server_unlocked
  printf '{"found":['
  base64 --decode <<<"$LIST" | kubectl get --ignore-not-found --output=json --filename=- | while read -r line; do printf %s "$line"; done
  printf ']}'
}
