#!/bin/bash
# For one minute, forwards only those connections to this node's API server that come from the source ports PORTS of ADDRESS.
source lib/protocol.sh
source lib/forwarding-rules.sh

main() {
  local peer='' refusal unit=replank-forwarding-test-$RUN
  refusal=$(why_not_to_forward)
  [[ -n $refusal ]] || peer=$(first_serving_peer)
  if [[ -n $peer ]]; then
    start_unit "$unit" 90 sleep 60
    quietly add_rules "$unit" "$peer" --source "$ADDRESS" --sport "${PORTS/-/:}"
  fi
  report_forwarding "$peer" "$refusal"
}
