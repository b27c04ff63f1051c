#!/bin/bash
# Puts one group of API objects back as it was saved.
source lib/protocol.sh
source lib/kubeadm.sh
source lib/objects.sh

main() {
  restore_objects "$OBJECTS"
  restore_cri_socket
  echo '{}'
}
