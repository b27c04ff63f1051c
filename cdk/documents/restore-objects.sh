#!/bin/bash
# Puts one group of API objects back as it was saved.
source lib/protocol.sh
source lib/pods.sh
source lib/kubeadm.sh
source lib/objects.sh

main() {
  use_own_api_server
  restore_objects "$OBJECTS"
  echo '{}'
}
