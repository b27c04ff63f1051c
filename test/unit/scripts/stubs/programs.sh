# shellcheck shell=bash
# The node's programs. They are functions, loaded through BASH_ENV, since starting processes is most of a sweep's cost.
source "${BASH_SOURCE%/*}/fuse.sh"
source "${BASH_SOURCE%/*}/kubelet.sh"

# Catches the paths that a script puts together as it runs, which no reading of its text can.
file_operation() {
  local argument
  for argument; do
    [[ $argument != /* || $argument == "$ROOT"/* ]] || { echo "$*" >"$ROOT/../escape" && kill -KILL 0; }
  done
  kill_point "$@"
}

cp() { file_operation cp "$@" && tear cp "${*: -1}" && command cp "$@"; }
mv() { file_operation mv "$@" && command mv "$@"; }
rm() { file_operation rm "$@" && command rm "$@"; }
touch() { file_operation touch "$@" && command touch "$@"; }
chmod() { file_operation chmod "$@" && command chmod "$@"; }
mkdir() { file_operation mkdir "$@" && { [[ $# == 2 && $1 == -p && -d $2 ]] || command mkdir "$@"; }; }
sync() { file_operation sync "$@"; }

# With one processor a script does one thing at a time, so its file operations always come in the same order.
nproc() { echo 1; }

sleep() {
  SECONDS=$((SECONDS + 1))
  kubelet_turn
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
  'restart kubelet')
    kill_point systemctl "$@"
    cat "$ROOT"/{usr/bin/kubelet,var/lib/kubelet/config.yaml} >"$ROOT/run/running-kubelet"
    ;;
  *) echo "No stub for systemctl $*" >&2 && return 1 ;;
  esac
}

# Serves the folder /outside/web, and opens no connection.
curl() {
  local url=${*: -1} output
  case $url in
  */healthz) echo ok && return ;;
  */livez) return 0 ;;
  -) IFS='"' read -r _ url _ ;;
  esac
  [[ $* =~ --output\ ([^ ]+) ]] && output=${BASH_REMATCH[1]}
  url=${url%%\?*}
  [[ -e $ROOT/outside/web/${url#https://} ]] || { echo 'curl: (22) 404' >&2 && return 22; }
  tear curl "$output"
  cat "$ROOT/outside/web/${url#https://}" >"$output"
}

nsenter() {
  local root=$ROOT/proc/$2/root file=${*: -1}
  case $* in
  *'etcdctl '*' snapshot save '*)
    tear etcdctl "$root$file.part"
    { cat "$root/var/lib/etcd/member/snap/db" && openssl dgst -sha256 -binary "$root/var/lib/etcd/member/snap/db"; } >"$root$file.part"
    command mv "$root$file.part" "$root$file"
    ;;
  *'etcdutl snapshot status '*) [[ -s $root$file ]] ;;
  *) echo "No stub for nsenter $*" >&2 && return 1 ;;
  esac
}

# The kubelet has also had the time since the last command.
shopt -s nullglob
kubelet_turn
shopt -u nullglob
