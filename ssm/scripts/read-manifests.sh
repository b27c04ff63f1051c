#!/bin/bash
# Reports those copies of a component's manifest (live, staged or backed up) whose digests are in KNOWN. Changes nothing.
source lib/protocol.sh
source lib/pods.sh

declare -A files=()

text_of() { json_file "${files[$1]}"; }

main() {
  local file digest
  for file in "$STATE"/backups/*-"$RUN"*/{manifests,upgraded}/"$COMPONENTS.yaml" {"$STAGING/manifests","$MANIFESTS"}/"$COMPONENTS.yaml"; do
    [[ -e $file ]] || continue
    digest=$(digest_of "$file")
    [[ $KNOWN != *"$digest"* ]] || files[$digest]=$file
  done
  json_object text_of "${!files[@]}"
}
