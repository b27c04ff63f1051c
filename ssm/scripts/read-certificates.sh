#!/bin/bash
# Reports when the control plane's certificates expire, and whether this node can renew them. Changes nothing.
source lib/protocol.sh
source lib/credentials.sh
source lib/pods.sh

expiry_of() { date -ud "$(openssl x509 -noout -enddate | cut -d = -f 2)" +%FT%TZ; }

can_renew() { [[ -e $(ca_path_of "$1").key ]] && ! has_external_issuer "$1"; }

describe_credential() {
  local file pem authority
  file=$(files_of "$1" | head -n 1)
  authority=$(ca_path_of "$1")
  if [[ $file == *.conf ]]; then pem=$(embedded_in "$file" certificate || true); else pem=$(cat "$file" 2>/dev/null || true); fi
  [[ $pem == *'BEGIN CERTIFICATE'* && -e $authority.crt ]] || { printf null && return; }
  printf '{"file":%s,"expiresAt":"%s","authority":{"file":%s,"expiresAt":"%s","hasKey":%s}}' "$(json_string "$file")" \
    "$(expiry_of <<<"$pem")" "$(json_string "$authority.crt")" "${authority_expiry[$authority]}" "$(json_test can_renew "$1")"
}

describe_component() {
  local credentials
  read -ra credentials <<<"$(credentials_of "$1")"
  json_object describe_credential "${credentials[@]}"
}

declare -A authority_expiry=()

main() {
  local authority
  for authority in "$PKI"/{ca,etcd/ca,front-proxy-ca}; do
    [[ ! -e $authority.crt ]] || authority_expiry[$authority]=$(expiry_of <"$authority.crt")
  done
  printf '{"credentials":%s,"apiServerCertificate":%s}' "$(json_object describe_component "${ALL_COMPONENTS[@]}")" \
    "$(json_string "$(openssl x509 -in "$PKI/apiserver.crt" 2>/dev/null)")"
}
