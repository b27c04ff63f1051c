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

# add_rules UNIT PEER [MATCH...] The masquerade brings the peer's replies back through this node, and avoids the source
# ports for which the peer may be testing. The node's own connections, such as the kubelet's probes, do not pass PREROUTING.
add_rules() {
  local port=${ENDPOINT##*:} comment=(--match comment --comment "$1-to-${2%:*}")
  nat --insert POSTROUTING --protocol tcp --destination "${2%:*}" --dport "${2##*:}" \
    --match conntrack --ctstate DNAT --ctorigdstport "$port" "${comment[@]}" --jump MASQUERADE --to-ports 1024-60999 &&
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
    declare -p LC_ALL PATH TMPDIR STATE MEMORY RUN PKI ENDPOINT OTHER_ENDPOINTS
    declare -f
    echo "if [[ \$1 == stop ]]; then remove_rules $1; rm -f $script; else \"\$@\"; fi"
  } >"$script"
  quietly systemd-run --unit="$1" --collect --property={"RuntimeMaxSec=$2","ExecStopPost=$BASH $script stop"} "$BASH" "$script" "${@:3}"
}

# is_port_guarded PORT FILTER_RULES. Whether the rules refuse input by default, or name the port, alone or in a range.
is_port_guarded() {
  local line range
  while IFS= read -r line; do
    [[ ! $line =~ ^-P\ INPUT\ DROP|hook\ input.*policy\ drop|^[[:space:]]*(counter\ .*\ )?reject ]] || return 0
    [[ ! $line =~ ^-A\ INPUT\ .*-j\ (DROP|REJECT) || $line =~ dport|ctstate\ INVALID|-p\ (udp|icmp) ]] || return 0
    [[ $line =~ dports?\ ([0-9{][0-9:,\ -]*) ]] || continue
    for range in ${BASH_REMATCH[1]//[,\{]/ }; do
      [[ ! $range =~ ^([0-9]+)([:-]([0-9]+))?$ ]] || (($1 < BASH_REMATCH[1] || $1 > ${BASH_REMATCH[3]:-${BASH_REMATCH[1]}})) || return 0
    done
  done <<<"$2"
  return 1
}

# A forwarded connection does not pass the rules that guard the node's own port.
why_not_to_forward() {
  local rules port=${ENDPOINT##*:}
  rules=$(iptables --wait 10 --list-rules 2>&1) || { echo "iptables does not work: ${rules:0:200}" && return; }
  rules+=$'\n'$(nft --numeric 'list chains; list ruleset inet' 2>/dev/null || true)
  ! is_port_guarded "$port" "$rules" || echo "a firewall on the node guards port $port, and forwarded connections would bypass it"
}

# Prints an operation's answer: the peer that gets the connections, or why none does.
report_forwarding() {
  local refusal=${2:-}
  [[ -n $1$refusal ]] || refusal="no other API server answers it as ready, at ${OTHER_ENDPOINTS// / or }"
  printf '{"peer":"%s","refusal":%s}' "$1" "$(json_string "$refusal")"
}
