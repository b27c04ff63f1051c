#!/bin/bash
# Copies the backups of these components, and of any that is withheld, to the folder of the run's next attempt.
source lib/protocol.sh
source lib/pods.sh

main() {
  local component file
  for component in "${ALL_COMPONENTS[@]}"; do
    [[ " $COMPONENTS " == *" $component "* ]] || is_withheld "$component" || continue
    [[ -e $BACKUP/manifests/$component.yaml && ! -e $NEXT_BACKUP/manifests/$component.yaml ]] || continue
    # The manifest comes last, and so marks the backup as whole.
    for file in "$BACKUP/credentials/$component"/* "$BACKUP/manifests/$component.yaml"; do
      install_file "$file" "$NEXT_BACKUP${file#"$BACKUP"}"
    done
  done
  echo '{}'
}
