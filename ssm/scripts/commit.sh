#!/bin/bash
# Backs up one group of API objects, and then creates, patches or deletes them as PATCH lists.
source lib/protocol.sh
source lib/local-api-server.sh
source lib/objects.sh
source lib/parallel.sh

# An object that does not exist is saved as an empty file.
save_object() {
  local namespace kind name
  IFS=: read -r namespace kind name <<<"$1"
  kubectl get --namespace="$namespace" "$kind" "$name" --ignore-not-found --output=yaml >"$BACKUP/objects/$OBJECTS.draft/$1.yaml"
}

# The copies are for an operator who has to restore the objects by hand.
save_objects() {
  local folder=$BACKUP/objects/$OBJECTS
  [[ ! -d $folder && -z $BACK ]] || return 0
  mkdir -p "$folder.draft"
  in_parallel save_object "$@"
  sync "$folder.draft"/*
  mv -T "$folder.draft" "$folder"
}

# A refused write is reported in the answer, not as a failure. The caller then reads the objects again, to see whether
# any has changed meanwhile.
main() {
  local object objects=()
  use_local_api_server
  while read -r _ object _; do objects+=("$object"); done < <(base64 --decode <<<"$PATCH")
  save_objects "${objects[@]}"
  apply_writes --dry-run=none
}
