#!/bin/bash
# Reports which deprecated APIs this node's API server has served, and which of its feature gates are alpha. Changes nothing.
source lib/protocol.sh
source lib/credentials.sh
source lib/pods.sh

# Prints the lines of one metric, which are adjacent. One regular expression does this, because bash is slow to read
# megabytes line by line.
series_in() { [[ ! $1 =~ ($'\n'$2\{[^$'\n']*)+ ]] || echo "${BASH_REMATCH[0]:1}"; }

main() {
  local pid line metrics='' alpha='' answered=false admin=/etc/kubernetes/admin.conf
  pid=$(serving_pid_of kube-apiserver)
  if [[ -n $pid ]] && metrics=$(local_curl --fail --insecure --max-time 30 --cert <(embedded_in "$admin" certificate) \
    --key <(embedded_in "$admin" key) "https://$(listener_of kube-apiserver "$pid")/metrics"); then
    answered=true
  fi
  while IFS= read -r line; do
    [[ $line != *ALPHA* || ! $line =~ name=\"([A-Za-z0-9]+) ]] || alpha+=${BASH_REMATCH[1]}$'\n'
  done <<<"$(series_in "$metrics" kubernetes_feature_enabled)"
  printf '{"answered":%s,"series":%s,"alphaGates":%s}' "$answered" \
    "$(json_string "$(series_in "$metrics" apiserver_requested_deprecated_apis)")" "$(json_string "$alpha")"
}
