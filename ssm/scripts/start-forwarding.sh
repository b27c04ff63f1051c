#!/bin/bash
# Forwards new connections for this node's API server, health checks included, to another node's.
source lib/protocol.sh
source lib/forwarding.sh

main() {
  local peer='' refusal
  refusal=$(why_not_to_forward)
  if [[ -z $refusal ]]; then
    write_file "$FORWARDING_RECORD" <<<"$PKI $ENDPOINT $OTHER_ENDPOINTS"
    peer=$( (ensure_forwarding) 2>&1) || refusal=$peer peer=''
  fi
  report_forwarding "$peer" "$refusal"
}
