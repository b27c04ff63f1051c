#!/bin/bash
# Asks each etcd member about itself, and passes its answers on as they are. Changes nothing.
source lib/protocol.sh
source lib/pods.sh

ask() {
  local answer
  answer=$(etcd_curl "$PKI/etcd" "$@") || answer=
  if [[ $answer == '{'*'}' ]]; then printf '%s' "$answer"; else printf null; fi
}

describe() {
  local version
  version=$(ask "$1/version")
  if [[ $version == null ]]; then
    printf null
  else
    printf '{"version":%s,"health":%s,"status":%s,"list":%s}' "$version" "$(ask "$1/health")" \
      "$(ask --data '{}' "$1/v3/maintenance/status")" "$(ask --data '{}' "$1/v3/cluster/member/list")"
  fi
}

main() {
  local endpoints
  read -ra endpoints <<<"$ENDPOINTS"
  json_object describe "${endpoints[@]}"
}
