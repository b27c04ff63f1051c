# shellcheck shell=bash
# apt and dpkg, chosen by the name under which this stub is called. They offer v1.33.5 and v1.34.1, each if some source lists its minor.
set -eu
shopt -s nullglob
source "${BASH_SOURCE%/*}/kill-point.sh"

fail() { echo "E: $*" >&2 && exit 100; }

declare -A keys=()

# Like apt, this refuses two entries for one repository that name different keys.
read_sources() {
  local file line key minor
  for file in "$ROOT"/etc/apt/sources.list.d/*.{list,sources}; do
    while IFS= read -r line; do
      [[ ${line%%#*} =~ core:/stable:/v(1\.[0-9]+) ]] || continue
      minor=${BASH_REMATCH[1]} key=none
      [[ $file == *.list ]] || line=$(<"$file")
      [[ ! $line =~ ([a-z0-9.-]+\.gpg) ]] || key=${BASH_REMATCH[1]}
      [[ ${keys[$minor]:-$key} == "$key" ]] || fail 'Conflicting values set for option Signed-By'
      keys[$minor]=$key
    done <"$file"
  done
}

# Another process holds the lock for as many tries as /outside/locked says, for each program that does not wait for it.
locked=$ROOT/outside/locked/${0##*/}
if [[ -e $locked && $(<"$locked") != 0 && $1 != showhold ]]; then
  echo $(($(<"$locked") - 1)) >"$locked"
  [[ $0 == */dpkg ]] || fail 'Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 7 (unattended-upgr)'
  fail 'dpkg: error: dpkg frontend lock was locked by another process with pid 7'
fi

case "${0##*/} $*" in
'dpkg --configure --pending' | 'dpkg-query --search '* | 'apt-mark '*) ;;
'dpkg-query --show '*) echo installed ;;
'apt-get '*' update') read_sources ;;
'apt-cache madison '*)
  read_sources
  for version in 1.33.5 1.34.1; do [[ -z ${keys[${version%.*}]:-} ]] || echo "$2 | $version-1.1 | Packages"; done
  ;;
'apt-get '*' install '*)
  read_sources
  for package; do
    [[ $package == kube*=* ]] || continue
    [[ ! -e $ROOT/outside/broken/${package%=*} ]] || fail "Failed to fetch $package"
    kill_point apt-get install "$package"
    echo "$package" >>"$ROOT/outside/installed"
  done
  ;;
*) fail "No stub for ${0##*/} $*" ;;
esac
