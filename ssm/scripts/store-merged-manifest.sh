#!/bin/bash
# Stores the manifest that a component is to go back to in place of its backup, which lacks an edit. With none, forgets it.
source lib/protocol.sh

main() {
  local file=$BACKUP/merged/$COMPONENTS.yaml
  if [[ -z $MANIFEST ]]; then
    rm -f "$file"
  # On a full disk each write uses up a file of the reserve.
  elif [[ ! -e $file || $(base64 --wrap=0 "$file") != "$MANIFEST" ]]; then
    base64 --decode <<<"$MANIFEST" | write_file "$file"
  fi
  echo '{}'
}
