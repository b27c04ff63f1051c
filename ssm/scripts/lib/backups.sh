# shellcheck shell=bash
# A component's manifest and credentials as they were before the run. A backup is written once.

back_up_credentials() {
  local credential file
  for credential in $(credentials_of "$1"); do
    for file in $(files_of "$credential"); do install_file "$file" "$BACKUP/credentials/$1/${file##*/}"; done
  done
}

# The digests of the manifests that replank's caller has seen on this node.
KNOWN=${KNOWN:-}

# What a component goes back to: its backup, with any edit that was made since the upgrade merged in.
old_manifest_of() {
  if [[ -e $BACKUP/merged/$1.yaml ]]; then echo "$BACKUP/merged/$1.yaml"; else echo "$BACKUP/manifests/$1.yaml"; fi
}

# Whether the manifest is as replank last saw it or left it. A DaemonSet's component has none of its own.
is_untouched() {
  local digest known=$KNOWN hosted=("$POD_LOGS"/kube-system_self-hosted-"$1"-*)
  if is_withheld "$1"; then
    [[ -e $BACKUP/withheld/$1 ]] || ((${#hosted[@]} > 0))
    return
  fi
  digest=$(digest_of "$MANIFESTS/$1.yaml")
  [[ ! -e $BACKUP/manifests/$1.yaml ]] || known+=" $(digest_of "$BACKUP/manifests/$1.yaml") $(cat "$STATE/placed/$1" 2>/dev/null || true)"
  # A placing that was cut off has noted its own manifest already, and left the upgrade's where it was.
  [[ -z $known || $known == *"$digest"* || ! -e $BACKUP/upgraded/$1.yaml ]] || known+=" $(digest_of "$BACKUP/upgraded/$1.yaml")"
  [[ -z $known || $known == *"$digest"* ]]
}

require_untouched() {
  is_untouched "$1" || die "Somebody has changed or removed $MANIFESTS/$1.yaml since replank last saw it, so it was left alone."
}

back_up() {
  [[ ! -e $BACKUP/manifests/$1.yaml ]] || return 0
  back_up_credentials "$1"
  # The way back may find no room for a new folder.
  mkdir -p "$BACKUP/merged"
  # The manifest comes last, and so marks the backup as whole.
  install_file "$MANIFESTS/$1.yaml" "$BACKUP/manifests/$1.yaml"
}

# On an empty data folder etcd would found a new cluster. The mark outlives runs, until some data has been moved in.
lacks_data() { [[ $1 == etcd && -e $STATE/moving-data ]]; }

place() {
  ! lacks_data "$1" || die "etcd's data was being replaced when replank was cut off. Finish that with replank restore."
  is_withheld "$1" || require_untouched "$1"
  digest_of "$2" | write_file "$STATE/placed/$1"
  keeping_proof install_file "$2" "$MANIFESTS/$1.yaml"
  rm -f "$BACKUP/withheld/$1"
}

# Within a day. A run may have been parked for weeks since it made the backup.
is_expiring() {
  local pem
  [[ -e $1 ]] || return 1
  if [[ $1 == *.conf ]]; then pem=$(embedded_in "$1" certificate || true); else pem=$(<"$1"); fi
  [[ $pem == *'BEGIN CERTIFICATE'* && $(openssl x509 -noout -checkend 86400 <<<"$pem" 2>&1) == *'will expire'* ]]
}

# Renews a component's credentials with a command. The note is empty meanwhile, and then has the digests of the new files.
noting_renewal() {
  local credential file note=$BACKUP/credentials/$1/renewed
  write_file "$note" </dev/null
  "${@:2}"
  for credential in $(credentials_of "$1"); do
    for file in $(files_of "$credential"); do digest_of "$file"; done
  done | write_file "$note"
}

# Whether somebody has replaced a file of this credential since replank renewed it.
is_replaced() {
  local file folder=$BACKUP/credentials/$1
  [[ -s $folder/renewed ]] || return 1
  for file in $(files_of "$2"); do
    [[ "$(<"$folder/renewed") $(digest_of "$folder/${file##*/}" 2>/dev/null)" == *"$(digest_of "$file")"* ]] || return 0
  done
  return 1
}

# Undoes replank's own renewal. One that was cut off leaves a key that does not match its certificate.
restore_credentials() {
  local credential file saved
  [[ -e $BACKUP/credentials/$1/renewed ]] || return 0
  for credential in $(credentials_of "$1"); do
    ! is_replaced "$1" "$credential" || continue
    for file in $(files_of "$credential"); do
      saved=$BACKUP/credentials/$1/${file##*/}
      [[ ! -e $saved ]] || is_expiring "${saved/%.key/.crt}" || install_file "$saved" "$file"
    done
  done
  rm -f "$BACKUP/credentials/$1/renewed"
}

restore() {
  restore_credentials "$1"
  place "$1" "$(old_manifest_of "$1")"
}
