# shellcheck shell=bash
# Backups of a component's manifest and credentials, as they were before the run. A backup is never overwritten.
source lib/protocol.sh
source lib/credentials.sh

back_up_credentials() {
  local credential file
  for credential in $(credentials_of "$1"); do
    for file in $(files_of "$credential"); do install_file "$file" "$BACKUP/credentials/$1/${file##*/}"; done
  done
}

# The digests of the manifests that the caller has seen on this node.
KNOWN=${KNOWN:-}

# The manifest that a rollback installs: the backup, merged with any edit that was made since the upgrade.
old_manifest_of() {
  if [[ -e $BACKUP/merged/$1.yaml ]]; then echo "$BACKUP/merged/$1.yaml"; else echo "$BACKUP/manifests/$1.yaml"; fi
}

# Whether the certificate expires within a day. A run may have been parked for weeks since it made the backup.
is_expiring() {
  local pem
  [[ -e $1 ]] || return 1
  if [[ $1 == *.conf ]]; then pem=$(embedded_in "$1" certificate || true); else pem=$(<"$1"); fi
  [[ $pem == *'BEGIN CERTIFICATE'* && $(openssl x509 -noout -checkend 86400 <<<"$pem" 2>&1) == *'will expire'* ]]
}

# record_renewal COMPONENT COMMAND... Runs a command that renews the component's credentials. The file "renewed" is
# empty while the command runs, and afterwards holds the digests of the new files.
record_renewal() {
  local credential file record_file=$BACKUP/credentials/$1/renewed
  write_file "$record_file" </dev/null
  "${@:2}"
  for credential in $(credentials_of "$1"); do
    for file in $(files_of "$credential"); do digest_of "$file"; done
  done | write_file "$record_file"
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

# Undoes replank's own renewal. An interrupted renewal can leave a key that does not match its certificate.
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
