# shellcheck shell=bash
# The iptables rules that send new connections for ENDPOINT, this node's API server, to one of OTHER_ENDPOINTS. Rules belong
# to a transient systemd unit and have its name in their comment, so they are gone once that unit stops or the node reboots.
source lib/api-server-identity.sh

nat() { iptables --wait 10 --table nat "$@"; }

# A node that is itself forwarding does not answer for itself, so connections never go round in a circle.
first_serving_peer() {
  local peer
  for peer in $OTHER_ENDPOINTS; do
    ! answers_for_itself "$peer" || { echo "$peer" && return; }
  done
}

# add_rules UNIT PEER [MATCH...] The masquerade brings the peer's replies back through this node. The node's own
# connections, such as the kubelet's probes, do not pass PREROUTING.
add_rules() {
  local port=${ENDPOINT##*:} comment=(--match comment --comment "$1-to-${2%:*}")
  nat --insert POSTROUTING --protocol tcp --destination "${2%:*}" --dport "${2##*:}" \
    --match conntrack --ctstate DNAT --ctorigdstport "$port" "${comment[@]}" --jump MASQUERADE &&
    nat --insert PREROUTING --protocol tcp --syn --dport "$port" "${@:3}" \
      --match addrtype --dst-type LOCAL "${comment[@]}" --jump DNAT --to-destination "$2"
}

# remove_rules UNIT [PEER_TO_KEEP] Connections that were forwarded stay with their peer.
remove_rules() {
  local chain rule kept=${2:-}
  for chain in PREROUTING POSTROUTING; do
    nat --list-rules "$chain" | tr -d '"' | while read -ra rule; do
      [[ ${rule[*]} != *" --comment $1-to-"* || ${rule[*]} == *"-to-${kept%:*} "* ]] || nat --delete "${rule[@]:1}"
    done
  done
}

# start_unit UNIT SECONDS COMMAND... The unit runs a copy of this operation's functions, and holds none of its files open.
start_unit() {
  local script=$MEMORY/$1.sh
  mkdir -p "$MEMORY"
  systemctl stop "$1.service" 2>/dev/null || true
  {
    echo 'set -uo pipefail'
    declare -p LC_ALL PATH TMPDIR STATE MEMORY PKI ENDPOINT OTHER_ENDPOINTS
    declare -f
    echo "if [[ \$1 == stop ]]; then remove_rules $1; rm -f $script; else \"\$@\"; fi"
  } >"$script"
  quietly systemd-run --unit="$1" --collect --property={"RuntimeMaxSec=$2","ExecStopPost=$BASH $script stop"} "$BASH" "$script" "${@:3}"
}

# A forwarded connection does not pass the rules that guard the node's own port.
why_not_to_forward() {
  local rules port=${ENDPOINT##*:} n=$'\n'
  rules=$(iptables --wait 10 --list-rules 2>&1) || { echo "iptables does not work: ${rules:0:200}" && return; }
  rules+=$(nft --numeric list ruleset inet 2>/dev/null || true)
  if [[ $rules =~ -P\ INPUT\ DROP|hook\ input[^$n]*policy\ drop|dports?\ ([^$n]*[^0-9$n])?$port([^0-9]|$) ]]; then
    echo "a firewall on the node guards port $port, and forwarded connections would bypass it"
  fi
}

# Prints an operation's answer: the peer that gets the connections, or why none does.
report_forwarding() {
  local refusal=${2:-}
  [[ -n $1$refusal ]] || refusal="no other API server answers it as ready, at ${OTHER_ENDPOINTS// / or }"
  printf '{"peer":"%s","refusal":%s}' "$1" "$(json_string "$refusal")"
}
