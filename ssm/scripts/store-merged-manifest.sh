#!/bin/bash
# Stores the manifest that a rollback installs: the backup with a later edit merged in. An empty MANIFEST removes the file.
source lib/protocol.sh

main() {
  local file=$BACKUP/merged/$COMPONENTS.yaml
  if [[ -z $MANIFEST ]]; then
    rm -f "$file"
  # An unchanged file is not written again, because on a full disk each write uses up a reserved spare file.
  elif [[ ! -e $file || $(base64 --wrap=0 "$file") != "$MANIFEST" ]]; then
    base64 --decode <<<"$MANIFEST" | write_file "$file"
  fi
  echo '{}'
}
