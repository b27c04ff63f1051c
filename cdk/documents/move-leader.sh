#!/bin/bash
# Asks this node's etcd member, which leads, to hand over to another. The caller looks at who leads afterwards.
source lib/protocol.sh
source lib/pods.sh

main() {
  local pid
  pid=$(pid_of etcd)
  [[ -z $pid ]] || etcd_curl "$(etcd_certificates_of "$pid")" --output /dev/null --data "{\"targetID\":\"$MEMBER\"}" \
    "$(etcd_url_of "$pid")/v3/maintenance/transfer-leadership" || true
  echo '{}'
}
