#!/bin/bash
# Reports the digests of the files in WORDS and of the node's patches, or an empty string for a missing path. Changes nothing.
source lib/protocol.sh

describe() { if [[ -f $1 ]]; then json_string "$(digest_of "$1")"; elif [[ -e $1 ]]; then json_string exists; else json_string ''; fi; }

main() {
  local path paths=("$PATCHES"/*)
  while IFS= read -r -d '' path; do paths+=("$path"); done < <(base64 --decode <<<"$WORDS")
  json_object describe "${paths[@]}"
}
