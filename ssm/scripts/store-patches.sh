#!/bin/bash
# Adds patches that preserve hand edits to the node's patches folder, so that every later kubeadm applies them.
source lib/protocol.sh
source lib/patches.sh

main() {
  mkdir -p "$STAGING"
  write_patches "$PATCHES"
  echo '{}'
}
