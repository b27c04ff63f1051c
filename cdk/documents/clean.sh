#!/bin/bash
# Removes a run's staging folder. Backups stay.
source lib/protocol.sh

main() {
  rm -rf "$STAGING"
  echo '{}'
}
