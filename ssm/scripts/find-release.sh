#!/bin/bash
# Reports which patch releases of a minor the source of binaries offers. Writes only to the staging folder.
source lib/protocol.sh
source lib/binaries.sh

# Every patch number is requested, because a mirror may have gaps. No minor has come near this many patch releases.
LAST_PATCH=30

main() {
  local patch requests=() statuses offered=''
  for ((patch = 0; patch <= LAST_PATCH; patch++)); do
    requests+=(--output /dev/null "$(url_of kubeadm "$MINOR.$patch").sha256")
  done
  read -ra statuses <<<"$(curl --silent --location --fail-early --retry 2 --connect-timeout 10 --max-time 20 --write-out '%{http_code} ' "${requests[@]}")"
  for ((patch = 0; patch <= LAST_PATCH; patch++)); do
    case ${statuses[patch]:-000} in
    200) offered+=$MINOR.$patch$'\n' ;;
    # S3 answers 403 for an object that does not exist.
    403 | 404) ;;
    *) die "$(url_of kubeadm "$MINOR.$patch").sha256 gave no answer (status ${statuses[patch]:-000}). Name a full version, or check the source of binaries." ;;
    esac
  done
  printf '{"offered":%s}' "$(json_string "$offered")"
}
