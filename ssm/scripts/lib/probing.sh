# shellcheck shell=bash
# Finds the arguments in WORDS that a program rejects. The script must define `accepts`, which runs the program with
# some arguments and prints its output.
source lib/protocol.sh

PROBE_SECONDS=30
# `accepts` returns this status, and prints the reason, if the program neither accepted nor rejected its arguments.
NO_ANSWER=124

# Prints the first error line. Some programs print their usage text before the error, and some after.
error_line_in() {
  local line
  while IFS= read -r line; do
    [[ ! $line =~ ^(Error:\ |panic:\ |E[0-9]{4}\ [^]]*\]\ |flag\ |invalid\ ) ]] || break
  done <<<"$1"
  [[ -n $line ]] || line=${1##*$'\n'}
  cut -c 1-400 <<<"${line#E[0-9]*] }"
}

# Runs a program with a time limit, and prints its output. SIGKILL follows SIGTERM, which may only be forwarded to a
# container that ignores it.
with_probe_timeout() {
  local printed status=0 began=$SECONDS
  printed=$(timeout --kill-after=2 "$PROBE_SECONDS" "$@" 2>&1) || status=$?
  if ((status == 124 || (status == 137 && SECONDS - began >= PROBE_SECONDS))); then
    echo "The probe hung: it gave no answer in $PROBE_SECONDS s."
    return "$NO_ANSWER"
  fi
  echo "$printed"
  return "$status"
}

# Leaves the program's output in $printed. If the program gives no answer, this exits `rejections` without blaming any
# argument.
is_accepted() {
  local status=0
  printed=$(accepts "$@") || status=$?
  if ((status == NO_ANSWER)); then
    printf '"rejections":null,"failure":%s' "$(json_string "${printed:0:400}")"
    exit 0
  fi
  return "$status"
}

# Prints "rejections": {"argument's index": "the program's error", ...}, or null if the program fails even without
# arguments. A program reports only its first error, in no fixed format, so each rejected argument is found by
# bisection.
rejections() (
  local word words=() known=() good=0 bad middle printed last found=''
  while IFS= read -r -d '' word; do words+=("$word"); done < <(base64 --decode <<<"$WORDS")
  until is_accepted "${known[@]}" "${words[@]:good}"; do
    bad=${#words[@]} last=$printed
    ((good > 0)) || is_accepted || { printf '"rejections":null' && return; }
    while ((bad - good > 1)); do
      middle=$(((good + bad) / 2))
      if is_accepted "${known[@]}" "${words[@]:good:middle-good}"; then
        known+=("${words[@]:good:middle-good}")
        good=$middle
      else
        bad=$middle last=$printed
      fi
    done
    found+=${found:+,}\"$good\":$(json_string "$(error_line_in "$last")")
    good=$bad
    ((good < ${#words[@]})) || break
  done
  printf '"rejections":{%s}' "$found"
)
