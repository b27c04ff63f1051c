#!/bin/bash
# Reports the public key with which parameters are encrypted for this node. The node keeps the key in memory.
source lib/protocol.sh
source lib/answering.sh

main() {
  local key
  key=$(public_key)
  printf '{"publicKey":"%s"}' "$key"
}
