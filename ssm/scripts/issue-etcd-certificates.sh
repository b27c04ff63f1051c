#!/bin/bash
# Installs etcd's certificate authority, and issues the certificates that this node's member does not use yet.
source lib/protocol.sh
source lib/issuing.sh
source lib/pods.sh
source lib/secrets.sh

main() {
  local pid authority names=()
  pid=$(pid_of etcd)
  [[ -n $pid ]] || die "etcd is not running on this node."
  authority=$(unseal "$SEALED_CA")
  [[ ! -e $PKI/etcd/ca.crt || $(openssl x509 -in "$PKI/etcd/ca.crt") == "$(openssl x509 <<<"$authority")" ]] ||
    die "$PKI/etcd/ca.crt is not the authority that another control-plane node has. Move away whichever of the two authorities is not in use."
  mkdir -p "$PKI/etcd"
  openssl pkey <<<"$authority" | write_file "$PKI/etcd/ca.key"
  openssl x509 <<<"$authority" | write_file "$PKI/etcd/ca.crt"
  chmod 644 "$PKI/etcd/ca.crt"
  [[ -n $(flag_of "$pid" cert-file) ]] || names+=(etcd-server etcd-healthcheck-client apiserver-etcd-client)
  [[ -n $(flag_of "$pid" peer-cert-file) ]] || names+=(etcd-peer)
  issue_certificates "${names[@]}"
  echo '{}'
}
