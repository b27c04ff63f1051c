#!/bin/bash
# Copies the backups of these components, and of any that replank has stopped, to the backup folder of the run's next attempt.
source lib/protocol.sh
source lib/backups.sh
source lib/pods.sh

main() {
  local component file
  for component in $STATIC; do
    if lacks_manifest "$component"; then
      # Without the marker, somebody else has moved the manifest, and the backup may be of an older version.
      [[ -e $BACKUP/withheld/$component ]] || die "$MANIFESTS/$component.yaml is missing, and replank did not take it. Put it back."
      install_file "$BACKUP/withheld/$component" "$NEXT_BACKUP/withheld/$component"
    elif [[ " $COMPONENTS " != *" $component "* ]]; then
      continue
    fi
    [[ -e $BACKUP/manifests/$component.yaml && ! -e $NEXT_BACKUP/manifests/$component.yaml ]] || continue
    mkdir -p "$NEXT_BACKUP"/{withheld,merged}
    for file in "$BACKUP/credentials/$component"/*; do install_file "$file" "$NEXT_BACKUP${file#"$BACKUP"}"; done
    file=$BACKUP/manifests/$component.yaml
    ! lacks_manifest "$component" || file=$(old_manifest_of "$component")
    # The manifest is copied last, so its presence shows that the backup is complete.
    install_file "$file" "$NEXT_BACKUP/manifests/$component.yaml"
  done
  echo '{}'
}
