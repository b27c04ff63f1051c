# shellcheck shell=bash
# The base of every script: errors, JSON output, atomic writes, and the lock, expiry, fence and stored result that keep
# a change from running twice or late. Parameters arrive as upper-case variables. No script needs grep, sed, awk or jq.

set -euo pipefail
shopt -s nullglob
umask 077
export LC_ALL=C HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin

STATE=/var/lib/replank
STAGING=$STATE/staging/$RUN
# Where binaries are staged on a node whose /var is mounted noexec.
# shellcheck disable=SC2034 # other files use it
STATE_IN_OPT=/opt/replank
# A folder in memory, for data that must not reach the disk, and for writes that must work while the disk is full.
MEMORY=/run/replank
# The operation's temporary files are named after this path.
ANSWER=$MEMORY/answers/$$-$RANDOM$RANDOM
# Before version 5.1, bash writes each here-string to a temporary file.
TMPDIR=/run
# BACK is set during a rollback.
BACK=${BACK:-}
# This copy of admin.conf is in memory, since it holds the administrator's key. If an operation is killed, the next
# change removes the copy.
ADMIN_CONF=/run/replank-admin.conf

die() {
  printf '%s\n' "$*" >&2
  exit 1
}

# Ends an operation whose precondition does not hold yet. No result is stored, and replank sends the operation again
# later.
defer() {
  printf '%s\n' "Deferred: $*" >&2
  exit 75
}

is_fatal_line() {
  case $1 in
  'panic: '* | 'fatal error: '* | 'Error: '* | F[01][0-9][0-3][0-9]\ * | *'"command failed"'* | *'"level":"'[fp]a*) ;;
  *) return 1 ;;
  esac
}

# last_lines COUNT. Prints the end of the log on standard input. The fatal error comes first, because a long stack trace
# may follow it in the log.
last_lines() {
  local lines index cause=-1
  mapfile -t lines < <(tail -n 3000)
  for index in "${!lines[@]}"; do ! is_fatal_line "${lines[index]}" || cause=$index; done
  ((cause < 0)) || printf '%s\n' "${lines[cause]:0:500}"
  for ((index = ${#lines[@]} > $1 ? ${#lines[@]} - $1 : 0; index < ${#lines[@]}; index++)); do
    ((index == cause)) || printf '%s\n' "${lines[index]:0:400}"
  done
}

# This avoids %3N, for which the date command of uutils prints nine digits.
milliseconds() { echo $(($(date +%s%N) / 1000000)); }

# Runs a command and hides its output. If the command fails, the operation fails with the last lines of that output.
quietly() {
  local output
  output=$("$@" 2>&1) || die "${1##*/} failed: $(last_lines 15 <<<"$output")"
}

local_curl() { curl --silent --noproxy '*' --connect-timeout 2 --max-time 4 "$@"; }

json_string() {
  local text=${1//\\/\\\\}
  text=${text//\"/\\\"}
  text=${text//$'\n'/\\n}
  text=${text//$'\t'/\\t}
  printf '"%s"' "${text//[[:cntrl:]]/ }"
}

# Prints a file's text as a JSON string, including its final line break.
json_file() {
  local text
  [[ -e $1 ]] || die "$1 is missing."
  IFS= read -r -d '' text <"$1" || true
  json_string "$text"
}

json_test() { if "$@"; then printf true; else printf false; fi; }

# json_object FUNCTION KEY... Prints {"key": <what the function prints for that key>, ...}
json_object() {
  local describe=$1 key separator=
  shift
  printf '{'
  for key; do
    printf '%s%s:' "$separator" "$(json_string "$key")"
    "$describe" "$key"
    separator=,
  done
  printf '}'
}

digest_of() { sha256sum <"$1" | cut -c 1-64; }
# The SHA-256 in base64, which is how S3 writes checksums.
checksum_of() { openssl dgst -sha256 -binary "$1" | base64; }

# Replaces a file atomically. The temporary file's name begins with a dot, so the kubelet does not load it as a
# manifest.
install_file() {
  local error draft=${2%/*}/.replank-${2##*/}
  mkdir -p "${2%/*}"
  if ! error=$(cp --preserve=mode,ownership "$1" "$draft" 2>&1) && ! { [[ -n $BACK ]] && copy_into_reserve "$1" "$draft"; }; then
    rm -f "$draft"
    die "$error"
  fi
  sync "$draft"
  mv -fT "$draft" "$2"
  sync "${2%/*}"
}

write_file() {
  local text=$MEMORY/text-$BASHPID
  mkdir -p "$MEMORY"
  cat >"$text"
  install_file "$text" "$1"
  rm -f "$text"
}

# Each of these folders may be a separate mount, and a rename cannot cross mounts.
folders_with_reserve() { echo "$STATE" /etc/kubernetes /etc/kubernetes/manifests /etc/kubernetes/pki; }

# Prints the folder of spare files that is on the same mount as this folder. disk-reserve.sh creates the spare files.
reserve_of() {
  local folder mount
  mount=$(stat -c %m "$1")
  for folder in $(folders_with_reserve); do
    [[ ! -d $folder || $(stat -c %m "$folder") != "$mount" ]] || break
  done
  echo "$folder/.replank-reserve"
}

# A spare file already has its blocks and its inode, so overwriting it needs no free space. The redirection avoids
# `1<>`, because the watchdog's script comes from `declare -f`, which drops the 1.
copy_into_reserve() {
  local spares=("$(reserve_of "${2%/*}")"/spare-*)
  ((${#spares[@]} > 0)) && mv -fT "${spares[0]}" "$2" && cat "$1" 3<>"$2" >&3 && truncate --reference="$1" "$2" &&
    chown --reference="$1" "$2" && chmod --reference="$1" "$2"
}

# On a nearly full disk, deletes the preallocated file "ballast". The kubelet and the container runtime need that space
# to start a pod.
release_ballast() {
  [[ ! -e $STATE/.replank-reserve/ballast ]] || (($(stat -f -c '%a * %S' "$STATE") > 32 * 1024 * 1024)) ||
    rm -f "$STATE/.replank-reserve/ballast"
}

# lock FILE [MINUTES]
lock() {
  exec 9>"$1"
  flock --wait $((${2:-10} * 60)) 9 || die "Another replank operation has held $1 for ${2:-10} minutes."
}

current_fence() { cat "$STATE/fence" 2>/dev/null || echo 0; }

# Tells the watchdog, and the unit that forwards, that the run is alive.
send_heartbeat() { touch --no-create "$MEMORY/forwarding-for-$RUN" "$STATE/guard/heard-from-$RUN" 2>/dev/null || true; }

# An operation that has already succeeded only prints its stored result. If the disk was too full to store the result,
# the operation runs again, as it would after an interruption.
run_once() {
  local result=$1/$OPERATION
  [[ ! -e $result ]] || { cat "$result" && return; }
  main >"$ANSWER.result"
  { mkdir -p "$1" && cp "$ANSWER.result" "$result.draft" && sync "$result.draft" && mv -fT "$result.draft" "$result"; } 2>/dev/null || true
  cat "$ANSWER.result"
}

refuse_if_late() {
  (($(date +%s) <= EXPIRES)) || die "Refused: this command expired at $(date -ud "@$EXPIRES" +%FT%TZ) by the node's clock."
}

refuse_if_fenced() {
  ((FENCE >= $(current_fence))) ||
    die "Refused: this command has fencing number $FENCE and the node is at $(current_fence)." \
      "A rollback, a later run or the node's own timer has taken over."
}

# The entry points, one for each mode in ssm/operations.ts but that of rehearse.sh. A document's last line passes one of them to `answer`.

as_observation() {
  send_heartbeat
  main
}

as_preparation() {
  refuse_if_late
  mkdir -p "$STAGING"
  lock "$STAGING/lock"
  run_once "$STAGING/results"
}

as_backup() {
  refuse_if_late
  refuse_if_fenced
  mkdir -p "$STAGING"
  lock "$STAGING/backup-lock"
  run_once "$STATE/results/$RUN"
}

as_change() {
  mkdir -p "$STATE"
  lock "$STATE/lock"
  refuse_if_late
  refuse_if_fenced
  [[ -z $BACK ]] || release_ballast
  [[ $FENCE == "$(current_fence)" ]] || write_file "$STATE/fence" <<<"$FENCE"
  [[ ! -e $ADMIN_CONF ]] || rm -f "$ADMIN_CONF"
  send_heartbeat
  run_once "$STATE/results/$RUN"
  send_heartbeat
}
