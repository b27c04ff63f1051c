#!/bin/bash
# Undoes any interrupted renewal, and renews the certificates that this node holds for these self-hosted components.
source lib/protocol.sh
source lib/renewal.sh

main() {
  local component BACKUP=$BACKUP/renewal
  for component in "$BACKUP"/credentials/*; do
    [[ -s $component/renewed ]] || restore_credentials "${component##*/}"
  done
  for component in $COMPONENTS; do
    back_up_credentials "$component"
    renew_component "$component"
    sync -f /etc/kubernetes
  done
  echo '{}'
}
