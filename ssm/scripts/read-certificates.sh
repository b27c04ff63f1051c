#!/bin/bash
# Reports when the control plane's certificates expire, and whether this node can renew them. Changes nothing.
source lib/protocol.sh
source lib/credentials.sh
source lib/pods.sh

# read_certificate FILE -issuer_hash|-subject_hash. Sets $expires_at and $name_hash, with one start of openssl.
read_certificate() {
  local printed
  [[ -e $1 ]] && printed=$(openssl x509 -noout "$2" -enddate 2>/dev/null <<<"$(certificate_in "$1")") || return 1
  name_hash=${printed%%$'\n'*} expires_at=$(date -ud "${printed#*=}" +%FT%TZ)
}

describe_credential() {
  local file authority can_renew=false
  file=$(certificate_file_of "$1")
  authority=$(ca_path_of "$1")
  { [[ -n ${authority_hash[$authority]:-} ]] && read_certificate "$file" -issuer_hash; } || { printf null && return; }
  # kubeadm must not renew a certificate that another CA has issued.
  [[ ! -e $authority.key || $name_hash != "${authority_hash[$authority]}" ]] || can_renew=true
  printf '{"file":%s,"expiresAt":"%s","authority":{"file":%s,"expiresAt":"%s","hasKey":%s}}' "$(json_string "$file")" \
    "$expires_at" "$(json_string "$authority.crt")" "${authority_expiry[$authority]}" "$can_renew"
}

describe_component() {
  local credentials
  read -ra credentials <<<"$(credentials_of "$1")"
  json_object describe_credential "${credentials[@]}"
}

# A kubelet.conf from before v1.17 embeds its certificate, which the kubelet then never rotates.
describe_kubelet_certificate() {
  read_certificate "$1" -issuer_hash || { printf null && return; }
  printf '{"file":%s,"expiresAt":"%s"}' "$(json_string "$1")" "$expires_at"
}

declare -A authority_expiry=() authority_hash=()

main() {
  local authority
  for authority in "$PKI"/{ca,etcd/ca,front-proxy-ca}; do
    [[ -e $authority.crt ]] || continue
    read_certificate "$authority.crt" -subject_hash || die "$authority.crt is not a certificate."
    authority_expiry[$authority]=$expires_at authority_hash[$authority]=$name_hash
  done
  printf '{"credentials":%s,"kubelet":%s,"apiServerCertificate":%s}' "$(json_object describe_component "${ALL_COMPONENTS[@]}")" \
    "$(json_object describe_kubelet_certificate /etc/kubernetes/kubelet.conf /var/lib/kubelet/pki/kubelet{.crt,-client-current.pem,-server-current.pem})" \
    "$(json_string "$(openssl x509 -in "$PKI/apiserver.crt" 2>/dev/null)")"
}
