# shellcheck shell=bash
# Takes etcd snapshots with etcdctl, and verifies them.
source lib/pods.sh

# etcd ends a snapshot with the SHA-256 of all the preceding bytes.
has_valid_checksum() {
  [[ $(head -c -32 "$1" | sha256sum | cut -c 1-64) == "$(tail -c 32 "$1" | od -An -v -tx1 | tr -d ' \n')" ]]
}

describe_snapshot() { printf '{"path":"%s","bytes":%s,"sha256":"%s"}' "$1" "$(stat -c %s "$1")" "$(checksum_of "$1")"; }

# An existing snapshot is verified and kept.
take_snapshot() {
  local pid certificates draft status tls=()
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
    has_valid_checksum "/proc/$pid/root$draft" || die "The snapshot does not match its own checksum."
    # Older images have no etcdutl, and newer ones have no `etcdctl snapshot status`.
    status=$(in_container "$pid" etcdutl snapshot status "$draft" 2>&1 ||
      in_container "$pid" etcdctl snapshot status "$draft" 2>&1) || die "etcd cannot read the snapshot: $status"
    install_file "/proc/$pid/root$draft" "$1"
  fi
  rm -f "/proc/$pid/root$draft"
  has_valid_checksum "$1" || die "$1 does not match its own checksum."
}
