#!/bin/bash
# Removes a run's staging folder, its reserve of disk space and its copies of Secrets, and backups that are past their retention.
source lib/protocol.sh
source lib/reserve.sh
source lib/retention.sh

main() {
  local backups=("$STATE"/backups/*-"$RUN"*)
  # A plan has no backups, and must leave the reserve of a run that is under way.
  ((${#backups[@]} == 0)) || remove_reserves
  [[ ! -d $STATE_IN_OPT/staging/$RUN ]] || rm -rf "$STATE_IN_OPT/staging/$RUN"
  rm -rf "$STAGING" "$STATE"/backups/*-"$RUN"*/volumes
  prune
  echo '{}'
}
