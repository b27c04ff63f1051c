#!/bin/bash
# Removes a run's staging folder, and backups that are past their retention.
source lib/protocol.sh
source lib/retention.sh

main() {
  rm -rf "$STAGING"
  prune
  echo '{}'
}
