#!/bin/bash
# Has the API server judge the writes in PATCH with a dry run, which passes authorization and admission. Changes nothing.
source lib/protocol.sh
source lib/pods.sh
source lib/kubeadm.sh
source lib/objects.sh

main() {
  use_own_api_server_unlocked
  write_all --dry-run=server
}
