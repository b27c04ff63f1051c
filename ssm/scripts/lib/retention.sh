# shellcheck shell=bash
# Removes old files, because backups hold private keys and snapshots hold every Secret.
source lib/protocol.sh

# Other runs' backups, staging folders and results that have not changed for KEEP_DAYS.
expired_folders() {
  local folder oldest
  [[ -n $KEEP_DAYS ]] || return 0
  oldest=$(($(date +%s) - KEEP_DAYS * 86400))
  for folder in "$STATE"/{backups,staging,results}/* "$STATE_IN_OPT"/staging/*; do
    [[ $folder == *"$RUN"* || $folder == *[!A-Za-z0-9/_.-]* ]] || (($(stat -c %Y "$folder") >= oldest)) || echo "$folder"
  done
}

prune() {
  local folder
  for folder in $(expired_folders); do rm -rf "$folder"; done
}
