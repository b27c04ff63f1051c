# shellcheck shell=bash
# A stub of kubectl that keeps objects in /outside/objects. An object's first line is its name.
set -eu
source "${BASH_SOURCE%/*}/kill-point.sh"

fail() { echo "$*" >&2 && exit 1; }

[[ -s ${1#--kubeconfig=} ]] || fail "There is no kubeconfig."
shift 3
kill_point kubectl "$@"
objects=$ROOT/outside/objects
case $1 in
get)
  file=$objects/${2#--namespace=}:$3:$4
  [[ ! -e $file ]] || printf '%s\n' "$(<"$file")" '  resourceVersion: "1"'
  ;;
patch)
  IFS= read -r text
  printf '%s\n' "# ${2#--namespace=}:$3:$4" "data: $text" >"$objects/${2#--namespace=}:$3:$4"
  ;;
delete)
  file=$objects/${2#--namespace=}:$3:$4
  [[ ! -e $file ]] || "$ROOT/bin/rm" "$file"
  ;;
*) fail "No stub for kubectl $*" ;;
esac
