#!/bin/bash
# Saves one group of API objects, and creates, patches or deletes them as PATCH says.
source lib/protocol.sh
source lib/side-by-side.sh
source lib/pods.sh
source lib/kubeadm.sh
source lib/objects.sh

# An object that does not exist is saved as an empty file.
save_object() {
  local namespace kind name
  IFS=: read -r namespace kind name <<<"$1"
  kubectl get --namespace="$namespace" "$kind" "$name" --ignore-not-found --output=yaml >"$BACKUP/objects/$OBJECTS.draft/$1.yaml"
}

# For whoever has to put them back by hand.
save_objects() {
  local folder=$BACKUP/objects/$OBJECTS
  [[ ! -d $folder && -z $BACK ]] || return 0
  mkdir -p "$folder.draft"
  side_by_side save_object "$@"
  sync "$folder.draft"/*
  mv -T "$folder.draft" "$folder"
}

# A refusal is an answer: the caller reads the objects again, and sees whether one has changed meanwhile.
main() {
  local object objects=()
  use_own_api_server
  while read -r _ object _; do objects+=("$object"); done < <(base64 --decode <<<"$PATCH")
  save_objects "${objects[@]}"
  write_all --dry-run=none
}
