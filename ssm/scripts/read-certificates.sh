#!/bin/bash
# Reports when the control plane's certificates expire, and whether this node can renew them. Changes nothing.
source lib/protocol.sh
source lib/credentials.sh
source lib/pods.sh

expiry_of() { date -ud "$(openssl x509 -noout -enddate | cut -d = -f 2)" +%FT%TZ; }

can_renew() { [[ -e $(ca_path_of "$1").key ]] && ! has_external_issuer "$1"; }

describe_credential() {
  local file pem authority
  file=$(certificate_file_of "$1")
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

# A kubelet.conf from before v1.17 embeds its certificate, which the kubelet then never rotates.
describe_kubelet_certificate() {
  local pem
  if [[ $1 == *.conf ]]; then pem=$(embedded_in "$1" certificate 2>/dev/null || true); else pem=$(cat "$1" 2>/dev/null || true); fi
  [[ $pem == *'BEGIN CERTIFICATE'* ]] || { printf null && return; }
  printf '{"file":%s,"expiresAt":"%s"}' "$(json_string "$1")" "$(expiry_of <<<"$pem")"
}

declare -A authority_expiry=()

main() {
  local authority
  for authority in "$PKI"/{ca,etcd/ca,front-proxy-ca}; do
    [[ ! -e $authority.crt ]] || authority_expiry[$authority]=$(expiry_of <"$authority.crt")
  done
  printf '{"credentials":%s,"kubelet":%s,"apiServerCertificate":%s}' "$(json_object describe_component "${ALL_COMPONENTS[@]}")" \
    "$(json_object describe_kubelet_certificate /etc/kubernetes/kubelet.conf /var/lib/kubelet/pki/kubelet{.crt,-client-current.pem,-server-current.pem})" \
    "$(json_string "$(openssl x509 -in "$PKI/apiserver.crt" 2>/dev/null)")"
}
