# shellcheck shell=bash
# Forwards the connections for this node's API server while that restarts, so that the node can stay in its load balancer.
# The unit replank-forwarding keeps them going to a peer that serves, and ends by itself if the run does not come back.
source lib/forwarding-rules.sh

# The parameters of the last start-forwarding. Unlike the unit, they outlast a reboot.
FORWARDING_RECORD=$STATE/forwarding

# This file exists while the unit forwards, and each of the run's commands touches it.
heartbeat_file() { echo "$MEMORY/forwarding-for-$RUN"; }

present_peer() {
  [[ ! $(nat --list-rules PREROUTING 2>/dev/null) =~ replank-forwarding-to-[^$'\n']*--to-destination\ ([0-9.:]+) ]] || echo "${BASH_REMATCH[1]}"
}

# The new rules go in before the old ones go out, so that no connection is refused between the two.
forward_to() {
  [[ -z $1 ]] || add_rules replank-forwarding "$1" || return 1
  remove_rules replank-forwarding "$1"
}

# The unit ends once the run has been silent for two minutes and the node's own API server is ready, and after fifteen
# minutes of silence in any case. The node's lock keeps that from happening during an operation.
end_if_abandoned() (
  local silence
  exec 9>>"$STATE/lock"
  flock --nonblock 9 || return 1
  silence=$(($(date +%s) - $(stat -c %Y "$(heartbeat_file)" || echo 0)))
  ((silence > 900)) || { ((silence > 120)) && answers_for_itself "$ENDPOINT"; } || return 1
  rm -f "$(heartbeat_file)"
)

# The unit's loop, which also puts back rules that something else has flushed. A peer that is merely slow is better than a
# closed port, so the last one gets three checks.
keep_forwarding() {
  local next peer failed_checks=0
  until sleep 2 && end_if_abandoned; do
    peer=$(present_peer)
    if [[ -n $peer ]] && answers_for_itself "$peer"; then failed_checks=0 && continue; fi
    next=$(first_serving_peer)
    [[ -n $next ]] || ((++failed_checks >= 3)) || continue
    [[ $next == "$peer" ]] || forward_to "$next"
  done
}

# Starts the unit unless it is forwarding already, and prints the peer if one serves.
ensure_forwarding() {
  local peer
  peer=$(present_peer)
  if [[ -z $peer || ! -e $(heartbeat_file) ]] || ! systemctl --quiet is-active replank-forwarding.service; then
    peer=$(first_serving_peer)
    start_unit replank-forwarding infinity keep_forwarding
    touch "$(heartbeat_file)"
    quietly forward_to "$peer"
  fi
  echo "$peer"
}

# For the moment before an API server is stopped, since the unit may have ended after the run last saw it. A rollback goes
# on whether or not the node can forward.
resume_forwarding() {
  local PKI ENDPOINT OTHER_ENDPOINTS
  [[ -n $FORWARDING ]] || return 0
  { read -r PKI ENDPOINT OTHER_ENDPOINTS <"$FORWARDING_RECORD" && [[ -n $(ensure_forwarding) ]]; } || [[ -n $BACK ]] ||
    die "The node can no longer forward to another API server, so its own was not stopped."
}
