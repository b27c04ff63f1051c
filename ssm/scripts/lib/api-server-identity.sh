# shellcheck shell=bash
# Finds out which API server answers at an address, which is another node's while that address is forwarded.
source lib/protocol.sh

# answering_at ADDRESS:PORT [CURL_OPTION...] Prints the address that the answering API server advertises, if it is ready.
answering_at() {
  local answer
  answer=$(local_curl --fail-early --insecure --cert "$PKI/apiserver-kubelet-client.crt" --key "$PKI/apiserver-kubelet-client.key" \
    "${@:2}" "https://$1/readyz" "https://$1/api") || return 0
  [[ ! $answer =~ ^ok.*\"serverAddress\":\ *\"([^\"]+)\" ]] || echo "${BASH_REMATCH[1]}"
}

answers_for_itself() { [[ $(answering_at "$1") == "$1" ]]; }
