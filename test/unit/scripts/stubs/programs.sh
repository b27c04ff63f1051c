# shellcheck shell=bash
# Stubs of the node's programs. They are functions, loaded through BASH_ENV, since starting processes is most of a sweep's cost.
source "${BASH_SOURCE%/*}/kill-point.sh"
source "${BASH_SOURCE%/*}/kubelet.sh"

# Catches a path outside the temporary root that a script builds at run time, which moved-paths.ts cannot see.
file_operation() {
  local argument
  for argument; do
    [[ $argument != /* || $argument == "$ROOT"/* ]] || { echo "$*" >"$ROOT/../escape" && kill -KILL 0; }
  done
  kill_point "$@"
}

# On a full disk nothing new can be made, except in memory.
has_room() {
  [[ -e $ROOT/../full && $2 != "$ROOT"/run/* ]] || return 0
  echo "$1: cannot create '$2': No space left on device" >&2
  return 1
}

has_room_for_new() {
  local path
  for path in "${@:2}"; do [[ $path != /* || -e $path ]] || has_room "$1" "$path" || return 1; done
}

# Older releases of bash put each here-string in a file, which needs room too.
if [[ -e $ROOT/../full ]]; then
  BASH_COMPAT=50
  cat() {
    local input
    input=$(readlink /dev/fd/0)
    [[ $input != */sh-thd* ]] || has_room bash "$input" || return 1
    command cat "$@"
  }
fi

stat() { if [[ $1 == -f && -e $ROOT/../full ]]; then echo '0 * 4096'; else command stat "$@"; fi; }
split() { file_operation split "$@" && has_room split "${*: -1}" && command split "$@"; }
cp() { file_operation cp "$@" && has_room cp "${*: -1}" && write_halfway cp "${*: -1}" && command cp "$@"; }
mv() { file_operation mv "$@" && command mv "$@"; }
rm() { file_operation rm "$@" && command rm "$@"; }
touch() { file_operation touch "$@" && has_room_for_new touch "$@" && command touch "$@"; }
ln() { file_operation ln "$@" && command ln "$@"; }
chown() { file_operation chown "$@" && command chown "$@"; }
truncate() { file_operation truncate "$@" && command truncate "$@"; }
chmod() { file_operation chmod "$@" && command chmod "$@"; }
mkdir() { file_operation mkdir "$@" && has_room_for_new mkdir "$@" && { [[ $# == 2 && $1 == -p && -d $2 ]] || command mkdir "$@"; }; }
sync() { file_operation sync "$@"; }

# With one processor a script does one thing at a time, so its file operations always come in the same order.
nproc() { echo 1; }

uname() { if [[ $1 == -n ]]; then echo Node; else command uname "$@"; fi; }

sleep() {
  SECONDS=$((SECONDS + 1))
  kubelet_sync
}

pgrep() {
  local file program
  for file in "$ROOT"/proc/*/cmdline; do
    read -r -d '' program <"$file"
    file=${file%/cmdline}
    [[ ! $program =~ $2 ]] || echo "${file##*/}"
  done
}

systemctl() {
  local enabled=$ROOT/etc/systemd/system/timers.target.wants/replank-guard.timer
  case $* in
  '--quiet is-active replank-guard.timer') [[ -e $enabled ]] ;;
  'enable --now replank-guard.timer') kill_point systemctl "$@" && : >"$enabled" ;;
  'disable --now --no-reload replank-guard.timer') kill_point systemctl "$@" && command rm -f "$enabled" ;;
  'show --property=ExecStart kubelet') echo "ExecStart={ path=$ROOT/usr/bin/kubelet ; }" ;;
  daemon-reload) ;;
  'restart kubelet')
    kill_point systemctl "$@"
    cat "$ROOT"/{usr/bin/kubelet,var/lib/kubelet/config.yaml} >"$ROOT/run/running-kubelet"
    ;;
  *) echo "No stub for systemctl $*" >&2 && return 1 ;;
  esac
}

# /outside/noexec lists the folders that are mounted noexec.
findmnt() {
  local folder options=rw,relatime
  [[ ! -e $ROOT/outside/noexec ]] || for folder in $(<"$ROOT/outside/noexec"); do
    [[ ${*: -1} != --target=$ROOT$folder* ]] || options=rw,noexec
  done
  echo "$options"
}

journalctl() { [[ ! -e $ROOT/outside/journal ]] || cat "$ROOT/outside/journal"; }

# Serves the folder /outside/web, and opens no connection. A component is alive, and ready unless /outside/unready has its port.
curl() {
  local url=${*: -1} output
  case $url in
  */healthz) [[ ! -e $ROOT/outside/kubelet-health || $url == "$(<"$ROOT/outside/kubelet-health")" ]] && echo ok && return || return 7 ;;
  */readyz) if [[ $url =~ :([0-9]+)/ && -e $ROOT/outside/unready/${BASH_REMATCH[1]} ]]; then echo 'readyz check failed'; else echo ok; fi && return ;;
  */livez) return 0 ;;
  -) IFS='"' read -r _ url _ ;;
  esac
  [[ $* =~ --output\ ([^ ]+) ]] && output=${BASH_REMATCH[1]}
  url=${url%%\?*}
  [[ -e $ROOT/outside/web/${url#https://} ]] || { echo 'curl: (22) 404' >&2 && return 22; }
  write_halfway curl "$output"
  cat "$ROOT/outside/web/${url#https://}" >"$output"
}

nsenter() {
  local root=$ROOT/proc/$2/root file=${*: -1}
  case $* in
  *'etcdctl '*' snapshot save '*)
    [[ -z $(env | while IFS='=' read -r name _; do [[ ${name,,} != *_proxy ]] || echo "$name"; done) ]] || { echo 'The proxy does not answer' && return 1; }
    write_halfway etcdctl "$root$file.part"
    { cat "$root/var/lib/etcd/member/snap/db" && openssl dgst -sha256 -binary "$root/var/lib/etcd/member/snap/db"; } >"$root$file.part"
    command mv "$root$file.part" "$root$file"
    ;;
  *'etcdutl snapshot status '*) [[ -s $root$file ]] ;;
  *) echo "No stub for nsenter $*" >&2 && return 1 ;;
  esac
}

# The kubelet also acts between two commands.
shopt -s nullglob
kubelet_sync
shopt -u nullglob
