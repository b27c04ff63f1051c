#!/bin/bash
# Creates etcd's certificate authority unless this node has it, and returns its key and certificate encrypted for another node.
source lib/protocol.sh
source lib/issuing.sh
source lib/secrets.sh

main() {
  [[ -e $PKI/etcd/ca.crt ]] || issue_certificates etcd-ca
  [[ -e $PKI/etcd/ca.key ]] || die "$PKI/etcd/ca.crt has no key beside it. Put the key back, or move the certificate away if nothing uses it."
  base64 --decode <<<"$PUBLIC_KEY" >"$STAGING/recipient.pub"
  printf '{"sealed":"%s"}' "$(cat "$PKI"/etcd/ca.{key,crt} | seal "$STAGING/recipient.pub")"
}
