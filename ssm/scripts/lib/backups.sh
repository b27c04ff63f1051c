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

# expires_within DAYS FILE
expires_within() {
  [[ $(certificate_in "$2" | openssl x509 -noout -checkend $(($1 * 86400)) 2>&1) == *'will expire'* ]]
}

names_in() {
  local line
  certificate_in "$1" | openssl x509 -noout -text 2>/dev/null | while read -r line; do
    [[ ! $line =~ Subject:|DNS:|IP\ Address: ]] || echo "$line"
  done
}

# keeps_renewal BACKUP_FILE FILE. A run may have been parked for weeks since it made the backup, or have succeeded. A
# renewal that has served for an hour with the same names is not what a rollback is about, and is worth more.
keeps_renewal() {
  local renewed=${1%/*}/renewed
  [[ -f $1 && $(certificate_in "$1") == *'BEGIN CERTIFICATE'* ]] || return 1
  ! expires_within 1 "$1" || return 0
  [[ -s $renewed && -e $2 ]] && (($(date +%s) - $(stat -c %Y "$renewed") > 3600)) &&
    [[ $(names_in "$1") == "$(names_in "$2")" ]] && expires_within 90 "$1"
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
  local credential file saved certificate
  [[ -e $BACKUP/credentials/$1/renewed ]] || return 0
  for credential in $(credentials_of "$1"); do
    ! is_replaced "$1" "$credential" || continue
    certificate=$(certificate_file_of "$credential")
    ! keeps_renewal "$BACKUP/credentials/$1/${certificate##*/}" "$certificate" || continue
    for file in $(files_of "$credential"); do
      saved=$BACKUP/credentials/$1/${file##*/}
      [[ ! -e $saved ]] || install_file "$saved" "$file"
    done
  done
  rm -f "$BACKUP/credentials/$1/renewed"
}
