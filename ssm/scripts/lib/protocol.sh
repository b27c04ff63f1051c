# shellcheck shell=bash
# How every operation answers, and how one that changes the node is kept from running twice or late.
# Parameters arrive as upper-case variables. Nothing here needs grep, sed, awk or jq.

set -euo pipefail
shopt -s nullglob
umask 077
export LC_ALL=C HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin

STATE=/var/lib/replank
STAGING=$STATE/staging/$RUN
# Where binaries are staged on a node whose /var is mounted noexec.
# shellcheck disable=SC2034 # for the operations
STATE_IN_OPT=/opt/replank
# In memory: for what must not reach the disk, and for what has to work while the disk is full.
MEMORY=/run/replank
# Before 5.1, bash writes each here-string to a file.
TMPDIR=/run
# Set while the run is going back.
BACK=${BACK:-}
# In memory, since it holds the administrator's key. An operation that is killed leaves it for the next to remove.
ADMIN_CONF=/run/replank-admin.conf

die() {
  printf '%s\n' "$*" >&2
  exit 1
}

# Ends an operation that is not due yet. It stores no answer, and replank sends it again when it is.
defer() {
  printf '%s\n' "Deferred: $*" >&2
  exit 75
}

# last_lines COUNT, of a log. The line that says why a program ended comes first, since a stack trace may follow it.
last_lines() {
  local lines index cause=-1
  mapfile -t lines < <(tail -n 3000)
  for index in "${!lines[@]}"; do
    case ${lines[index]} in
    'panic: '* | 'fatal error: '* | 'Error: '* | F[01][0-9][0-3][0-9]\ * | *'"command failed"'* | *'"level":"fatal"'*) cause=$index ;;
    esac
  done
  ((cause < 0)) || printf '%s\n' "${lines[cause]:0:500}"
  for ((index = ${#lines[@]} > $1 ? ${#lines[@]} - $1 : 0; index < ${#lines[@]}; index++)); do
    ((index == cause)) || printf '%s\n' "${lines[index]:0:400}"
  done
}

# Not %3N, for which the date of uutils prints nine digits.
milliseconds() { echo $(($(date +%s%N) / 1000000)); }

# Runs a command quietly. If it fails, so does the operation, with the command's last words.
quietly() {
  local output
  output=$("$@" 2>&1) || die "${1##*/} failed: $(last_lines 15 <<<"$output")"
}

json_string() {
  local text=${1//\\/\\\\}
  text=${text//\"/\\\"}
  text=${text//$'\n'/\\n}
  text=${text//$'\t'/\\t}
  printf '"%s"' "${text//[[:cntrl:]]/ }"
}

# A file's text, to its last line break.
json_file() {
  local text
  [[ -e $1 ]] || die "$1 is missing."
  IFS= read -r -d '' text <"$1" || true
  json_string "$text"
}

json_test() { if "$@"; then printf true; else printf false; fi; }

# {"key": <what the function prints for that key>, ...}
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
# The same as S3 writes it.
checksum_of() { openssl dgst -sha256 -binary "$1" | base64; }

# Replaces a file by one rename. The draft's name begins with a dot, so the kubelet does not load it.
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

# Each may be a mount of its own.
folders_with_reserve() { echo "$STATE" /etc/kubernetes /etc/kubernetes/manifests /etc/kubernetes/pki; }

# The folder of spare files from which one can be renamed into a folder. lib/reserve.sh fills it.
reserve_of() {
  local folder mount
  mount=$(stat -c %m "$1")
  for folder in $(folders_with_reserve); do
    [[ ! -d $folder || $(stat -c %m "$folder") != "$mount" ]] || break
  done
  echo "$folder/.replank-reserve"
}

# A spare file has its blocks and its inode already, so to overwrite it takes no free space.
# Not `1<>`: the guard's script comes from `declare -f`, which drops the 1.
copy_into_reserve() {
  local spares=("$(reserve_of "${2%/*}")"/spare-*)
  ((${#spares[@]} > 0)) && mv -fT "${spares[0]}" "$2" && cat "$1" 3<>"$2" >&3 && truncate --reference="$1" "$2" &&
    chown --reference="$1" "$2" && chmod --reference="$1" "$2"
}

# The kubelet and the container runtime need some room too, if they are to start a pod.
release_ballast() {
  [[ ! -e $STATE/.replank-reserve/ballast ]] || (($(stat -f -c '%a * %S' "$STATE") > 32 * 1024 * 1024)) ||
    rm -f "$STATE/.replank-reserve/ballast"
}

lock() {
  exec 9>"$1"
  flock --wait 600 9 || die "Another replank operation has held $1 for ten minutes."
}

current_fence() { cat "$STATE/fence" 2>/dev/null || echo 0; }

# Tells the guard that the run is alive.
check_in() { touch --no-create "$STATE/guard/heard-from-$RUN" 2>/dev/null || true; }

# An operation that has succeeded before only repeats its answer. On a full disk it is done again, as if it had been cut off.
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

# The three ways in. A document's last line has lib/answering.sh call one of them.

as_observation() {
  check_in
  main
}

as_preparation() {
  refuse_if_late
  mkdir -p "$STAGING"
  lock "$STAGING/lock"
  run_once "$STAGING/results"
}

as_change() {
  mkdir -p "$STATE"
  lock "$STATE/lock"
  refuse_if_late
  ((FENCE >= $(current_fence))) ||
    die "Refused: this command has fencing number $FENCE and the node is at $(current_fence)." \
      "A rollback, a later run or the node's own timer has taken over."
  [[ -z $BACK ]] || release_ballast
  [[ $FENCE == "$(current_fence)" ]] || write_file "$STATE/fence" <<<"$FENCE"
  [[ ! -e $ADMIN_CONF ]] || rm -f "$ADMIN_CONF"
  check_in
  run_once "$STATE/results/$RUN"
  check_in
}
