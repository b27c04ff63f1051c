#!/bin/bash
# Tests the writes in PATCH with a server-side dry run, which includes authorization and admission. Changes nothing.
source lib/protocol.sh
source lib/local-api-server.sh
source lib/objects.sh

main() {
  use_local_api_server_unlocked
  apply_writes --dry-run=server
}
