# shellcheck shell=bash
# What an etcd member says of itself, passed on as it is. The operation defines `reach`, which is curl with a certificate.

ask() {
  local answer
  answer=$(reach "$@") || answer=
  if [[ $answer == '{'*'}' ]]; then printf '%s' "$answer"; else printf null; fi
}

describe_member() {
  local version
  version=$(ask "$1/version")
  if [[ $version == null ]]; then
    printf null
  else
    printf '{"version":%s,"health":%s,"status":%s,"list":%s}' "$version" "$(ask "$1/health")" \
      "$(ask --data '{}' "$1/v3/maintenance/status")" "$(ask --data '{}' "$1/v3/cluster/member/list")"
  fi
}
