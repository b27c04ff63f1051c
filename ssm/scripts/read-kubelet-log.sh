#!/bin/bash
# Reports the kubelet's last log lines. Changes nothing.
source lib/protocol.sh

main() { printf '{"log":%s}' "$(json_string "$(journalctl --quiet -u kubelet -o cat -n 3000 --since=-15min 2>/dev/null | last_lines 6)")"; }
