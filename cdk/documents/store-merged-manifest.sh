#!/bin/bash
# Stores the manifest that a component is to go back to in place of its backup, which lacks an edit. With none, forgets it.
source lib/protocol.sh

main() {
  if [[ -n $MANIFEST ]]; then
    base64 --decode <<<"$MANIFEST" | write_file "$BACKUP/merged/$COMPONENTS.yaml"
  else
    rm -f "$BACKUP/merged/$COMPONENTS.yaml"
  fi
  echo '{}'
}
