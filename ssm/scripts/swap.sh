#!/bin/bash
# Gives the components in UPGRADE their staged manifests, those in RENEW only new certificates, and those in RESTORE their backups.
source lib/protocol.sh
source lib/side-by-side.sh
source lib/pods.sh
source lib/exiting.sh
source lib/starting.sh
source lib/proof.sh
source lib/credentials.sh
source lib/backups.sh
source lib/guard.sh
source lib/reserve.sh
source lib/withholding.sh
source lib/kubeadm.sh
source lib/issuing.sh

# If it is, an earlier try may have been cut off before it could take its mark away.
is_live() { ! is_withheld "$1" && [[ $(digest_of "$2") == "$(digest_of "$MANIFESTS/$1.yaml")" ]] && rm -f "$BACKUP/withheld/$1"; }

# The manifest that each component is due to get.
declare -A due=()

find_due() {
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

# Credentials change while the component is stopped, and while the kubelet tidies up and those in AFTER start.
main() {
  local component components=()
  find_due
  for component in "${ALL_COMPONENTS[@]}"; do [[ -z ${due[$component]:-} ]] || components+=("$component"); done
  if ((${#components[@]} > 0)); then
    take_away "${components[@]}"
    see_off "${components[@]}"
    for component in "${components[@]}"; do
      if [[ " $RESTORE " == *" $component "* ]]; then restore_credentials "$component"; else renew "$component"; fi
    done
    await_tidying
    await_health "$AFTER" "$AFTER_VERSION"
    for component in "${components[@]}"; do place "$component" "${due[$component]}"; done
  fi
  if [[ $UPGRADE$RENEW$RESTORE == etcd ]] && is_self_hosted; then await_next_etcd ''; fi
  echo '{}'
}
