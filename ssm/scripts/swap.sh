#!/bin/bash
# Installs staged manifests for the components in UPGRADE, new certificates for those in RENEW, and backups for those in RESTORE.
source lib/protocol.sh
source lib/renewal.sh
source lib/startup.sh
source lib/stop-static-pods.sh

# Whether this manifest is already installed. If so, this also removes the marker file that an interrupted try may have
# left.
is_live() { ! lacks_manifest "$1" && [[ $(digest_of "$2") == "$(digest_of "$MANIFESTS/$1.yaml")" ]] && rm -f "$BACKUP/withheld/$1"; }

# The manifest to install for each component.
declare -A due=()

find_manifests_to_install() {
  local component
  for component in $UPGRADE; do
    [[ -e $STAGING/manifests/$component.yaml ]] || die "$STAGING/manifests/$component.yaml is gone."
    # A rollback compares the live manifest with this copy, to find what has been edited since.
    [[ -e $BACKUP/upgraded/$component.yaml ]] || install_file "$STAGING/manifests/$component.yaml" "$BACKUP/upgraded/$component.yaml"
    is_live "$component" "$STAGING/manifests/$component.yaml" || due[$component]=$STAGING/manifests/$component.yaml
  done
  for component in $RENEW; do due[$component]=$BACKUP/manifests/$component.yaml; done
  for component in $RESTORE; do
    # With no backup, the component was never touched.
    [[ -e $BACKUP/manifests/$component.yaml ]] || continue
    is_live "$component" "$(old_manifest_of "$component")" || due[$component]=$(old_manifest_of "$component")
  done
}

# Credentials change while the component is stopped. That work overlaps with the kubelet's cleanup and with the start of
# the components in AFTER.
main() {
  local component components=()
  find_manifests_to_install
  for component in "${ALL_COMPONENTS[@]}"; do [[ -z ${due[$component]:-} ]] || components+=("$component"); done
  if ((${#components[@]} > 0)); then
    remove_manifests "${components[@]}"
    await_pods_stopped "${components[@]}"
    for component in "${components[@]}"; do
      if [[ " $RESTORE " == *" $component "* ]]; then restore_credentials "$component"; else renew_component "$component"; fi
    done
    await_kubelet_cleanup
    await_health "$AFTER" "$AFTER_VERSION"
    for component in "${components[@]}"; do install_manifest "$component" "${due[$component]}"; done
  fi
  if [[ $UPGRADE$RENEW$RESTORE == etcd ]] && is_self_hosted; then await_next_etcd ''; fi
  echo '{}'
}
