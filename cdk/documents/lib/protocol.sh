# shellcheck shell=bash
# How every operation answers, and how one that changes the node is kept from running twice or late.
# Parameters arrive as upper-case variables. Nothing here needs grep, sed, awk or jq.

set -euo pipefail
shopt -s nullglob
umask 077
export LC_ALL=C HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin

STATE=/var/lib/replank
STAGING=$STATE/staging/$RUN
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

# Runs a command quietly. If it fails, so does the operation, with the command's last words.
quietly() {
  local output
  output=$("$@" 2>&1) || die "${1##*/} failed: $(tail -n 15 <<<"$output" | cut -c 1-400)"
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
  local draft=${2%/*}/.replank-${2##*/}
  mkdir -p "${2%/*}"
  cp --preserve=mode,ownership "$1" "$draft"
  sync "$draft"
  mv -fT "$draft" "$2"
  sync "${2%/*}"
}

write_file() {
  cat >"$1.draft"
  sync "$1.draft"
  mv -fT "$1.draft" "$1"
}

lock() {
  exec 9>"$1"
  flock --wait 600 9 || die "Another replank operation has held $1 for ten minutes."
}

current_fence() { cat "$STATE/fence" 2>/dev/null || echo 0; }

# Tells the guard that the run is alive.
check_in() { touch --no-create "$STATE/guard/heard-from-$RUN" 2>/dev/null || true; }

# An operation that has succeeded before only repeats its answer.
run_once() {
  local result=$1/$OPERATION
  mkdir -p "$1"
  if [[ ! -e $result ]]; then
    main >"$result.draft"
    sync "$result.draft"
    mv -fT "$result.draft" "$result"
  fi
  cat "$result"
}

refuse_if_late() {
  (($(date +%s) <= EXPIRES)) || die "Refused: this command expired at $(date -ud "@$EXPIRES" +%FT%TZ) by the node's clock."
}

# The three ways in. A document's last line calls one of them.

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
  write_file "$STATE/fence" <<<"$FENCE"
  [[ ! -e $ADMIN_CONF ]] || rm -f "$ADMIN_CONF"
  check_in
  run_once "$STATE/results/$RUN"
  check_in
}
