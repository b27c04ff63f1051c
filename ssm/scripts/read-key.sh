#!/bin/bash
# Reports the public key under which parameters can be encrypted for this node. It is kept in memory.
source lib/protocol.sh
source lib/answering.sh

main() {
  local key
  key=$(public_key)
  printf '{"publicKey":"%s"}' "$key"
}
