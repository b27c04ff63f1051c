#!/bin/bash
# Has the API server judge the writes in PATCH with a dry run, which passes authorization and admission. Changes nothing.
source lib/protocol.sh
source lib/pods.sh
source lib/kubeadm.sh
source lib/objects.sh

main() {
  # It takes no lock, so it must not share its copy with an operation that does.
  ADMIN_CONF=$MEMORY/admin-$$.conf
  use_own_api_server
  write_all --dry-run=server
}
