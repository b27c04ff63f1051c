# shellcheck shell=bash
# Takes etcd snapshots with etcdctl, and verifies them.
source lib/pods.sh

# etcd ends a snapshot with the SHA-256 of all the preceding bytes.
has_valid_checksum() {
  [[ $(head -c -32 "$1" | openssl dgst -sha256 -r | cut -c 1-64) == "$(tail -c 32 "$1" | od -An -v -tx1 | tr -d ' \n')" ]]
}

describe_snapshot() { printf '{"path":"%s","bytes":%s,"sha256":"%s"}' "$1" "$(stat -c %s "$1")" "$(checksum_of "$1")"; }

# verify_snapshot PID PATH_IN_CONTAINER. The two checks run side by side, since the API may be down meanwhile.
verify_snapshot() {
  local status
  has_valid_checksum "/proc/$1/root$2" &
  # Older images have no etcdutl, and newer ones have no `etcdctl snapshot status`.
  status=$(in_container "$1" etcdutl snapshot status "$2" 2>&1 ||
    in_container "$1" etcdctl snapshot status "$2" 2>&1) || die "etcd cannot read the snapshot: $status"
  wait $! || die "The snapshot does not match its own checksum."
}

# An existing snapshot is verified and kept.
take_snapshot() {
  local pid certificates draft is_linked=false tls=()
  pid=$(pid_of etcd)
  [[ -n $pid ]] || die "etcd is not running on this node."
  # The data folder is the one place that both the container and the node can write to.
  draft=$(flag_of "$pid" data-dir)/replank-${1##*/}
  # shellcheck disable=SC2064 # the names are fixed from here on
  trap "rm -f $(printf '%q ' "/proc/$pid/root$draft"{,.part})" EXIT
  if [[ ! -e $1 ]]; then
    certificates=$(etcd_certificates_of "$pid")
    [[ $(etcd_url_of "$pid") == http:* ]] ||
      tls=(--cacert="$certificates/ca.crt" --cert="$certificates/healthcheck-client.crt" --key="$certificates/healthcheck-client.key")
    quietly in_container "$pid" etcdctl --endpoints="$(etcd_url_of "$pid")" "${tls[@]}" --command-timeout=20m snapshot save "$draft"
    verify_snapshot "$pid" "$draft"
    mkdir -p "${1%/*}"
    # etcdctl has written the file through to the disk, so on the same file system a link saves a copy and its check.
    if [[ $draft -ef /proc/$pid/root$draft ]] && ln "$draft" "$1" 2>/dev/null; then
      sync "${1%/*}"
      is_linked=true
    else
      install_file "/proc/$pid/root$draft" "$1"
    fi
  fi
  rm -f "/proc/$pid/root$draft"
  $is_linked || has_valid_checksum "$1" || die "$1 does not match its own checksum."
}
