# shellcheck shell=bash
# An etcd member's version, health, status and member list, as the member reports them. The script must define or source
# `etcd_request`, which is curl with a client certificate.

# etcd_answers [CURL_OPTION...] URL URL. Prints a line for each URL: its JSON, or null. The two share a TLS handshake.
etcd_answers() {
  local answer answers=() end=$'\x1e'
  IFS=$end read -r -d '' -a answers < <(etcd_request --write-out "$end" "$@") || true
  for answer in "${answers[0]:-}" "${answers[1]:-}"; do
    answer=${answer//$'\n'/}
    if [[ $answer == '{'*'}' ]]; then printf '%s\n' "$answer"; else echo null; fi
  done
}

describe_member() {
  local answers
  mapfile -t answers < <(etcd_answers --fail-early "$1"/{version,health})
  [[ ${answers[0]} != null ]] || { printf null && return; }
  mapfile -t -O 2 answers < <(etcd_answers --data '{}' "$1"/v3/{cluster/member/list,maintenance/status})
  printf '{"version":%s,"health":%s,"list":%s,"status":%s}' "${answers[@]}"
}
