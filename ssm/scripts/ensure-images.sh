#!/bin/bash
# Pulls any of these images, and the sandbox image, that the container runtime lacks. Skips an image that needs credentials.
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
