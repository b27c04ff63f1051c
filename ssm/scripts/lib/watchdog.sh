# shellcheck shell=bash
# The watchdog is the systemd timer replank-guard. If a run stops sending commands to this node, the watchdog restores
# the backups of the components that the run left stopped. watchdog-recovery.sh arms it.
source lib/pods.sh

GUARD=$STATE/guard
UNITS=/etc/systemd/system
# shellcheck disable=SC2034 # watchdog-recovery.sh uses it
PATIENCE_SECONDS=120
# This marker file is in memory, so its absence shows that the node has rebooted.
# shellcheck disable=SC2034 # watchdog-recovery.sh uses it
BOOTED=/run/replank-guard

any_manifest_removed() {
  local component
  for component in "${ALL_COMPONENTS[@]}"; do
    if [[ -e $BACKUP/manifests/$component.yaml ]] && lacks_manifest "$component"; then return 0; fi
  done
  return 1
}

disarm_watchdog() {
  [[ -e $UNITS/replank-guard.timer ]] || return 0
  quietly systemctl disable --now --no-reload replank-guard.timer
  rm -rf "$UNITS"/replank-guard.{service,timer} "$GUARD"
}
