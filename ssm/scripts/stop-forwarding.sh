#!/bin/bash
# Lets this node's API server take new connections again, once the components in AFTER are healthy.
source lib/protocol.sh
source lib/forwarding.sh
source lib/startup.sh

main() {
  await_health "$AFTER"
  rm -f "$FORWARDING_RECORD" "$(needed_file)"
  systemctl stop replank-forwarding.service 2>/dev/null || true
  [[ $(nat --list-rules PREROUTING 2>&1) != *replank-forwarding-to-* ]] || quietly remove_rules replank-forwarding
  echo '{}'
}
