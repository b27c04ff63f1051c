#!/bin/bash
# Reports the status of each server of an external etcd, using the API server's client certificate. Changes nothing.
source lib/protocol.sh
source lib/etcd-member-status.sh
source lib/external-etcd.sh

main() {
  read_etcd_client_flags
  json_object describe_member "${SERVERS[@]}"
}
