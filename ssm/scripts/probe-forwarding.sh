#!/bin/bash
# Connects to another node's API server at ENDPOINT, for a few seconds or until a different one answers, and reports which answered.
source lib/protocol.sh
source lib/api-server-identity.sh

main() {
  local answered source=() deadline=$((SECONDS + 3))
  [[ -z $PORTS ]] || source=(--interface "$ADDRESS" --local-port "$PORTS")
  until answered=$(answering_at "$ENDPOINT" "${source[@]}") && [[ -n $answered && $answered != "$ENDPOINT" ]] || ((SECONDS > deadline)); do
    sleep 0.2
  done
  printf '{"answeredBy":%s}' "$(json_string "$answered")"
}
