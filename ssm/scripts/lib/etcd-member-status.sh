# shellcheck shell=bash
# An etcd member's version, health, status and member list, as the member reports them. The script must define or source
# `etcd_request`, which is curl with a client certificate.

etcd_json() {
  local answer
  answer=$(etcd_request "$@") || answer=
  if [[ $answer == '{'*'}' ]]; then printf '%s' "$answer"; else printf null; fi
}

describe_member() {
  local version
  version=$(etcd_json "$1/version")
  if [[ $version == null ]]; then
    printf null
  else
    printf '{"version":%s,"health":%s,"status":%s,"list":%s}' "$version" "$(etcd_json "$1/health")" \
      "$(etcd_json --data '{}' "$1/v3/maintenance/status")" "$(etcd_json --data '{}' "$1/v3/cluster/member/list")"
  fi
}
