#!/bin/bash
# Removes a run's staging folder, rehearsal, test of forwarding, reserved disk space and copies of Secrets, and any backups that are past their retention.
source lib/protocol.sh
source lib/disk-reserve.sh
source lib/retention.sh

main() {
  if [[ -d $MEMORY/rehearsal-$RUN ]]; then
    systemctl stop "replank-rehearsal-$RUN" 2>/dev/null || true
    rm -rf "$MEMORY/rehearsal-$RUN"
  fi
  [[ ! -e $MEMORY/replank-forwarding-test-$RUN.sh ]] || systemctl stop "replank-forwarding-test-$RUN" 2>/dev/null || true
  [[ -z $REMOVE_BACKUP ]] || rm -rf "$STATE"/backups/*-"$RUN" "${STATE:?}/results/$RUN"
  local backups=("$STATE"/backups/*-"$RUN"*)
  # A run without backups must not remove the space that a run in progress has reserved.
  ((${#backups[@]} == 0)) || remove_reserves
  [[ ! -d $STATE_IN_OPT/staging/$RUN ]] || rm -rf "$STATE_IN_OPT/staging/$RUN"
  rm -rf "$STAGING" "$STATE"/backups/*-"$RUN"*/volumes
  prune
  echo '{}'
}
