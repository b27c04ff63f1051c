#!/bin/bash
# Saves one group of API objects, and creates, patches or deletes them as PATCH says.
source lib/protocol.sh
source lib/side-by-side.sh
source lib/pods.sh
source lib/kubeadm.sh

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

# write VERB NAMESPACE:KIND:NAME JSON. A patch tests each value that it replaces, so it overwrites no edit.
write() {
  local namespace kind name
  IFS=: read -r namespace kind name <<<"$2"
  case $1 in
  create) kubectl create --validate=false --filename=- <<<"$3" ;;
  patch) kubectl patch --namespace="$namespace" "$kind" "$name" --type=json --patch-file=/dev/stdin <<<"$3" ;;
  delete) kubectl delete --namespace="$namespace" "$kind" "$name" --ignore-not-found ;;
  esac
}

# A refusal is an answer: the caller reads the objects again, and sees whether one has changed meanwhile.
main() {
  local verb object json said objects=() refusal=''
  use_own_api_server
  while read -r _ object _; do objects+=("$object"); done < <(base64 --decode <<<"$PATCH")
  save_objects "${objects[@]}"
  while read -r verb object json; do
    said=$(write "$verb" "$object" "$json" 2>&1) || { refusal="$object: ${said:0:600}" && break; }
  done < <(base64 --decode <<<"$PATCH")
  printf '{"refusal":%s}' "$(json_string "$refusal")"
}
