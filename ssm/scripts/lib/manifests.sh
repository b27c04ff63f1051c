# shellcheck shell=bash
# Backs up, installs and restores static pod manifests, and never overwrites a manifest that somebody else has changed.
source lib/backups.sh
source lib/no-writes-proof.sh

# Whether the manifest is as replank last saw it or wrote it. A self-hosted component normally has no manifest.
is_untouched() {
  local digest known=$KNOWN hosted=("$POD_LOGS"/kube-system_self-hosted-"$1"-*)
  if lacks_manifest "$1"; then
    [[ -e $BACKUP/withheld/$1 ]] || ((${#hosted[@]} > 0))
    return
  fi
  digest=$(digest_of "$MANIFESTS/$1.yaml")
  [[ ! -e $BACKUP/manifests/$1.yaml ]] || known+=" $(digest_of "$BACKUP/manifests/$1.yaml") $(cat "$STATE/placed/$1" 2>/dev/null || true)"
  # An interrupted install_manifest has already recorded the next digest, while the upgraded manifest is still live.
  [[ -z $known || $known == *"$digest"* || ! -e $BACKUP/upgraded/$1.yaml ]] || known+=" $(digest_of "$BACKUP/upgraded/$1.yaml")"
  [[ -z $known || $known == *"$digest"* ]]
}

require_untouched() {
  is_untouched "$1" || die "Somebody has changed or removed $MANIFESTS/$1.yaml since replank last saw it, so it was left alone."
}

back_up() {
  [[ ! -e $BACKUP/manifests/$1.yaml ]] || return 0
  back_up_credentials "$1"
  # Created now, because the disk may be full by the time of a rollback.
  mkdir -p "$BACKUP/merged"
  # The manifest is copied last, so its presence shows that the backup is complete.
  install_file "$MANIFESTS/$1.yaml" "$BACKUP/manifests/$1.yaml"
}

# On an empty data folder etcd would start a new cluster. The marker file stays, across runs, until data has been moved
# in.
is_etcd_data_missing() { [[ $1 == etcd && -e $STATE/moving-data ]]; }

install_manifest() {
  ! is_etcd_data_missing "$1" || die "etcd's data was being replaced when replank was cut off. Finish that with replank restore."
  lacks_manifest "$1" || require_untouched "$1"
  digest_of "$2" | write_file "$STATE/placed/$1"
  keeping_proof install_file "$2" "$MANIFESTS/$1.yaml"
  rm -f "$BACKUP/withheld/$1"
}

restore_component() {
  restore_credentials "$1"
  install_manifest "$1" "$(old_manifest_of "$1")"
}
