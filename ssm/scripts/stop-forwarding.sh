#!/bin/bash
# Lets this node's API server take new connections again, once the components in AFTER are healthy.
source lib/protocol.sh
source lib/forwarding.sh
source lib/startup.sh

main() {
  await_health "$AFTER"
  rm -f "$FORWARDING_RECORD" "$MEMORY"/forwarding-for-*
  systemctl stop replank-forwarding.service 2>/dev/null || true
  [[ -z $(present_peer) ]] || quietly remove_rules replank-forwarding
  echo '{}'
}
