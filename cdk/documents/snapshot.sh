#!/bin/bash
# Takes a snapshot through etcd itself, verifies it, and keeps it in the backup folder.
source lib/protocol.sh
source lib/pods.sh

# etcd ends a snapshot with the SHA-256 of all that comes before.
is_whole() {
  [[ $(head -c -32 "$1" | sha256sum | cut -c 1-64) == "$(tail -c 32 "$1" | od -An -v -tx1 | tr -d ' \n')" ]]
}

main() {
  local pid certificates draft status snapshot=$BACKUP/etcd.db
  pid=$(pid_of etcd)
  [[ -n $pid ]] || die "etcd is not running on this node."
  certificates=$(etcd_certificates_of "$pid")
  if [[ ! -e $snapshot ]]; then
    # The data folder is the one place that both the container and the node can write to.
    draft=$(flag_of "$pid" data-dir)/replank-snapshot.db
    # shellcheck disable=SC2064 # the names are fixed from here on
    trap "rm -f $(printf '%q ' "/proc/$pid/root$draft"{,.part})" EXIT
    quietly in_container "$pid" etcdctl --endpoints="$(etcd_url_of "$pid")" --cacert="$certificates/ca.crt" \
      --cert="$certificates/healthcheck-client.crt" --key="$certificates/healthcheck-client.key" snapshot save "$draft"
    is_whole "/proc/$pid/root$draft" || die "The snapshot does not match its own checksum."
    # Older images have no etcdutl, and newer ones have no `etcdctl snapshot status`.
    status=$(in_container "$pid" etcdutl snapshot status "$draft" 2>&1 ||
      in_container "$pid" etcdctl snapshot status "$draft" 2>&1) || die "etcd cannot read the snapshot: $status"
    install_file "/proc/$pid/root$draft" "$snapshot"
  fi
  is_whole "$snapshot" || die "$snapshot does not match its own checksum."
  printf '{"path":"%s","bytes":%s,"sha256":"%s"}' "$snapshot" "$(stat -c %s "$snapshot")" \
    "$(openssl dgst -sha256 -binary "$snapshot" | base64)"
}
