#!/bin/bash
# Reports the digest of some files and of the node's patches. It is empty for a path that does not exist. Changes nothing.
source lib/protocol.sh

describe() { if [[ -f $1 ]]; then json_string "$(digest_of "$1")"; elif [[ -e $1 ]]; then json_string exists; else json_string ''; fi; }

main() {
  local path paths=("$PATCHES"/*)
  while IFS= read -r -d '' path; do paths+=("$path"); done < <(base64 --decode <<<"$WORDS")
  json_object describe "${paths[@]}"
}
