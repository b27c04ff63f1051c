#!/bin/bash
# Saves one group of API objects, and has the target kubeadm bring it up to date.
source lib/protocol.sh
source lib/side-by-side.sh
source lib/pods.sh
source lib/kubeadm.sh
source lib/objects.sh

main() {
  use_own_api_server
  save_objects
  if [[ $OBJECTS == configuration ]]; then
    quietly kubeadm init phase upload-config kubeadm --config="$STAGING/kubeadm.yaml" --kubeconfig="$ADMIN_CONF"
    apply_phases upload-config bootstrap-token
  else
    apply_phases "addon/$OBJECTS"
  fi
  echo '{}'
}
