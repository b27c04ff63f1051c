#!/bin/bash
# Undoes a renewal that was cut off, and renews the certificates that this node holds for these self-hosted components.
source lib/protocol.sh
source lib/side-by-side.sh
source lib/credentials.sh
source lib/backups.sh
source lib/kubeadm.sh
source lib/issuing.sh

main() {
  local component BACKUP=$BACKUP/renewal
  for component in "$BACKUP"/credentials/*; do
    [[ -s $component/renewed ]] || restore_credentials "${component##*/}"
  done
  for component in $COMPONENTS; do
    back_up_credentials "$component"
    renew "$component"
    sync -f /etc/kubernetes
  done
  echo '{}'
}
