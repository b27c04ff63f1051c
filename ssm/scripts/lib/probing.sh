# shellcheck shell=bash
# Finding the arguments in WORDS that a program rejects. The operation defines `accepts`, which prints the objection.

PROBE_SECONDS=30
# The exit status of `accepts` if the program has neither accepted nor rejected its arguments. It prints why.
NO_ANSWER=124

# The first line that is no part of the usage text, which some programs print before their error and some after.
objection_in() {
  local line
  while IFS= read -r line; do
    [[ ! $line =~ ^(Error:\ |panic:\ |E[0-9]{4}\ [^]]*\]\ |flag\ |invalid\ ) ]] || break
  done <<<"$1"
  [[ -n $line ]] || line=${1##*$'\n'}
  cut -c 1-400 <<<"${line#E[0-9]*] }"
}

# Runs a program, and prints what it says. The first signal may only be passed on to a container that ignores it.
in_time() {
  local said status=0 began=$SECONDS
  said=$(timeout --kill-after=2 "$PROBE_SECONDS" "$@" 2>&1) || status=$?
  if ((status == 124 || (status == 137 && SECONDS - began >= PROBE_SECONDS))); then
    echo "The probe hung: it gave no answer in $PROBE_SECONDS s."
    return "$NO_ANSWER"
  fi
  echo "$said"
  return "$status"
}

# Leaves the program's words in $said. If it gives no answer, `rejections` ends, and blames no argument.
is_accepted() {
  local status=0
  said=$(accepts "$@") || status=$?
  if ((status == NO_ANSWER)); then
    printf '"rejections":null,"failure":%s' "$(json_string "${said:0:400}")"
    exit 0
  fi
  return "$status"
}

# "rejections": {"argument's index": "what the program said", ...}, or null if it does not even start without arguments.
# A program names only its first complaint, in words of its own, so each culprit is found by halving.
rejections() (
  local word words=() known=() good=0 bad middle said last found=''
  while IFS= read -r -d '' word; do words+=("$word"); done < <(base64 --decode <<<"$WORDS")
  until is_accepted "${known[@]}" "${words[@]:good}"; do
    bad=${#words[@]} last=$said
    ((good > 0)) || is_accepted || { printf '"rejections":null' && return; }
    while ((bad - good > 1)); do
      middle=$(((good + bad) / 2))
      if is_accepted "${known[@]}" "${words[@]:good:middle-good}"; then
        known+=("${words[@]:good:middle-good}")
        good=$middle
      else
        bad=$middle last=$said
      fi
    done
    found+=${found:+,}\"$good\":$(json_string "$(objection_in "$last")")
    good=$bad
    ((good < ${#words[@]})) || break
  done
  printf '"rejections":{%s}' "$found"
)
