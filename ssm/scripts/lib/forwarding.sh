# shellcheck shell=bash
# Forwards the connections for this node's API server while that restarts, so that the node can stay in its load balancer.
# The unit replank-forwarding keeps them going to a peer that serves, and ends by itself if the run does not come back.
source lib/forwarding-rules.sh

# The run that has the node forward, with its parameters. Unlike the unit, this outlasts a reboot.
FORWARDING_RECORD=$STATE/forwarding

# This file exists while the unit forwards. Its time is that of the last operation that needed the unit.
needed_file() { echo "$MEMORY/forwarding-needed"; }

# The new rules go in before the old ones go out, so that no connection is refused between the two.
forward_to() {
  [[ -z $1 ]] || add_rules replank-forwarding "$1" || return 1
  remove_rules replank-forwarding "$1"
}

# The unit ends two minutes after the last operation that needed it, once the node's own API server is ready, and after
# fifteen minutes in any case. The node's lock keeps that from happening during an operation.
end_if_abandoned() (
  local silence
  exec 9>>"$STATE/lock"
  flock --nonblock 9 || return 1
  silence=$(($(date +%s) - $(stat -c %Y "$(needed_file)" || echo 0)))
  ((silence > 900)) || { ((silence > 120)) && answers_for_itself "$ENDPOINT"; } || return 1
  rm -f "$(needed_file)"
)

# The unit's loop. A peer that is merely slow is better than a closed port, so the last one gets three checks.
keep_forwarding() {
  local next peer=$1 failed_checks=0
  until sleep 2 && end_if_abandoned; do
    if [[ -n $peer ]] && answers_for_itself "$peer"; then failed_checks=0 && continue; fi
    next=$(first_serving_peer)
    [[ -n $next ]] || ((++failed_checks >= 3)) || continue
    [[ $next == "$peer" ]] || ! forward_to "$next" || peer=$next
  done
}

# Starts the unit, and prints the peer if one serves. A unit that runs already is only told that it is still needed.
ensure_forwarding() {
  local peer
  if [[ -e $(needed_file) ]] && systemctl --quiet is-active replank-forwarding.service; then
    touch "$(needed_file)"
    [[ ! $(nat --list-rules PREROUTING) =~ replank-forwarding-to-[^$'\n']*--to-destination\ ([0-9.:]+) ]] || echo "${BASH_REMATCH[1]}"
    return
  fi
  peer=$(first_serving_peer)
  start_unit replank-forwarding infinity keep_forwarding "$peer"
  touch "$(needed_file)"
  quietly forward_to "$peer"
  echo "$peer"
}

# For the moment before an API server is stopped. The unit may have ended since the run had the node forward.
resume_forwarding() {
  local run PKI ENDPOINT OTHER_ENDPOINTS
  [[ -e $FORWARDING_RECORD ]] && read -r run PKI ENDPOINT OTHER_ENDPOINTS <"$FORWARDING_RECORD" && [[ $run == "$RUN" ]] || return 0
  # A rollback goes on whether or not the node can forward.
  (ensure_forwarding) >/dev/null || [[ -n $BACK ]]
}
