# shellcheck shell=bash
# A component's manifest and credentials as they were before the run. A backup is written once.

back_up_credentials() {
  local credential file
  for credential in $(credentials_of "$1"); do
    for file in $(files_of "$credential"); do install_file "$file" "$BACKUP/credentials/$1/${file##*/}"; done
  done
}

back_up() {
  [[ ! -e $BACKUP/manifests/$1.yaml ]] || return 0
  back_up_credentials "$1"
  # The manifest comes last, and so marks the backup as whole.
  install_file "$MANIFESTS/$1.yaml" "$BACKUP/manifests/$1.yaml"
}

# On an empty data folder etcd would found a new cluster. The mark outlives runs, until some data has been moved in.
lacks_data() { [[ $1 == etcd && -e $STATE/moving-data ]]; }

place() {
  ! lacks_data "$1" || die "etcd's data was being replaced when replank was cut off. Finish that with replank restore."
  mkdir -p "$STATE/placed"
  touch "$STATE/placed/$1"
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

# A renewal that was cut off leaves a key that does not match its certificate.
restore_credentials() {
  local credential file saved
  for credential in $(credentials_of "$1"); do
    for file in $(files_of "$credential"); do
      saved=$BACKUP/credentials/$1/${file##*/}
      [[ ! -e $saved ]] || is_expiring "${saved/%.key/.crt}" || install_file "$saved" "$file"
    done
  done
}

restore() {
  restore_credentials "$1"
  place "$1" "$BACKUP/manifests/$1.yaml"
}
