#!/bin/bash
# Generates an RSA key that never leaves the node, so that a secret can be sent to the node without showing in SSM's logs.
source lib/protocol.sh

main() {
  quietly openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048 -out "$STAGING/sealing.key"
  printf '{"publicKey":%s}' "$(json_string "$(openssl pkey -in "$STAGING/sealing.key" -pubout)")"
}
