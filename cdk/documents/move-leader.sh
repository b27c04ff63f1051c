#!/bin/bash
# Asks this node's etcd member, which leads, to hand over to another, and says whom it then takes for the leader.
source lib/protocol.sh
source lib/pods.sh

main() {
  local pid maintenance certificates leader=''
  pid=$(pid_of etcd)
  if [[ -n $pid ]]; then
    maintenance=$(etcd_url_of "$pid")/v3/maintenance certificates=$(etcd_certificates_of "$pid")
    etcd_curl "$certificates" --output /dev/null --data "{\"targetID\":\"$MEMBER\"}" "$maintenance/transfer-leadership" || true
    [[ ! $(etcd_curl "$certificates" --data '{}' "$maintenance/status") =~ \"leader\":\"([0-9]+) ]] || leader=${BASH_REMATCH[1]}
  fi
  printf '{"leader":"%s"}' "$leader"
}
