#!/bin/bash
# Makes sure that the container runtime has these images and its sandbox's, and pulls any that it lacks and may.
source lib/protocol.sh
source lib/runtime.sh

main() {
  local image error sandbox='' pulled=''
  cri RuntimeService/Status '\x08\x01'
  [[ ! $(tr -cd '[:print:]' <"$CRI_ANSWER") =~ \"sandboxImage\":\"([A-Za-z0-9._:/@-]+)\" ]] || sandbox=${BASH_REMATCH[1]}
  for image in $IMAGES $sandbox; do
    ! has_image "$image" || continue
    if ! error=$(pull_image "$image" 2>&1); then
      wants_credentials "$error" || die "$error"$'\n'"The node no longer has $image, and could not pull it."
      continue
    fi
    pulled+=$image$'\n'
  done
  printf '{"pulled":%s}' "$(json_string "$pulled")"
}
