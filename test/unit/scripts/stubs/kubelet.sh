# shellcheck shell=bash
# What the kubelet does while a script waits. This stub starts no component: each test decides which components come up.

kubelet_sync() {
  local file program
  for file in "$ROOT"/proc/*/cmdline; do
    read -r -d '' program <"$file"
    [[ $program == */kubelet || -e $ROOT/etc/kubernetes/manifests/$program.yaml ]] || command rm -r "${file%/cmdline}"
  done
  file=$ROOT/etc/kubernetes/manifests/replank-unpack.yaml
  [[ ! -e $file ]] || run_unpacker "$(<"$file")"
}

run_unpacker() {
  local snapshot folder logs
  [[ $1 =~ name:\ snapshot,\ hostPath:\ \{\ path:\ ([^ ]+) ]] && snapshot=${BASH_REMATCH[1]}
  [[ $1 =~ name:\ data,\ hostPath:\ \{\ path:\ ([^ ]+) ]] && folder=${BASH_REMATCH[1]}
  [[ $1 =~ --data-dir=/data([^\']+) ]] && folder+=${BASH_REMATCH[1]}
  [[ $1 =~ \ containers:\ \[\{\ name:\ ([^,]+) ]] && logs=$ROOT/var/log/pods/kube-system_replank-unpack-node_0/${BASH_REMATCH[1]}
  [[ ! -e $logs/0.log ]] || return 0
  command mkdir -p "$folder/member/snap" "$logs"
  head -c -32 "$snapshot" >"$folder/member/snap/db"
  : >"$logs/0.log"
}
