# shellcheck shell=bash
# Backups hold keys, and snapshots every Secret, so they do not stay for ever.

# Removes other runs' backups, staging folders and results that have not changed for KEEP_DAYS.
prune() {
  local folder oldest
  [[ -n $KEEP_DAYS ]] || return 0
  oldest=$(($(date +%s) - KEEP_DAYS * 86400))
  for folder in "$STATE"/{backups,staging,results}/*; do
    [[ $folder == *"$RUN"* ]] || (($(stat -c %Y "$folder") >= oldest)) || rm -rf "$folder"
  done
}
