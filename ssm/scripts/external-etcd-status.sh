#!/bin/bash
# Asks each server of an external etcd about itself, with the API server's own certificate. Changes nothing.
source lib/protocol.sh
source lib/pods.sh
source lib/external-etcd.sh
source lib/etcd-answers.sh

main() {
  learn_from_api_server
  json_object describe_member "${SERVERS[@]}"
}
