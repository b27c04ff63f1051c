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
  for component in "$BACKUP"/unfinished/*; do
    restore_credentials "${component##*/}"
    rm "$component"
  done
  for component in $COMPONENTS; do
    back_up_credentials "$component"
    mkdir -p "$BACKUP/unfinished"
    write_file "$BACKUP/unfinished/$component" </dev/null
    renew "$component"
    sync -f /etc/kubernetes
    rm "$BACKUP/unfinished/$component"
  done
  echo '{}'
}
