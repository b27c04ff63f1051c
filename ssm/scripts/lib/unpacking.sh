# shellcheck shell=bash
# Builds an etcd data folder from a snapshot. The restore program may exist only in etcd's image, so the kubelet runs it
# as a static pod. The pod writes inside the data folder, which may be a separate disk.
source lib/etcd-restore-program.sh
source lib/no-writes-proof.sh

UNPACKED=${DATA_DIR%/}/replank-${BACKUP##*/}
UNPACKER=$MANIFESTS/replank-unpack.yaml

etcd_image() {
  local manifest=$MANIFESTS/etcd.yaml
  ! lacks_manifest etcd || manifest=$BACKUP/manifests/etcd.yaml
  [[ $(<"$manifest") != *--wal-dir* ]] ||
    die "etcd has --wal-dir, and would start on a restored database with its old write-ahead log. Restore it by hand, with etcdutl's --wal-dir."
  [[ $(<"$manifest") =~ [^[:alnum:]]image\"?:\ *\"?([A-Za-z0-9._:/@-]+) ]] || die "$manifest names no image."
  echo "${RESTORE_IMAGE:-${BASH_REMATCH[1]}}"
}

# unpacker SNAPSHOT IMAGE FOLDER FLAGS... Prints the static pod's manifest. The main container starts only after the
# init container has succeeded, so a log of the main container signals success.
unpacker() {
  local restorer
  restorer=$(restorer_in "image: $2")
  printf '%s\n' 'apiVersion: v1' 'kind: Pod' 'metadata: { name: replank-unpack, namespace: kube-system }' 'spec:' \
    '  hostNetwork: true' '  priorityClassName: system-node-critical' '  terminationGracePeriodSeconds: 0' \
    "  volumes: [{ name: snapshot, hostPath: { path: $1 } }, { name: data, hostPath: { path: $DATA_DIR } }]" \
    "  containers: [{ name: unpacked-$3, image: '$2', command: [$restorer, version] }]" \
    '  initContainers:' "  - name: unpack-$3" "    image: '$2'" \
    '    volumeMounts: [{ name: snapshot, mountPath: /etcd.db, readOnly: true }, { name: data, mountPath: /data }]' '    command:'
  printf "    - '%s'\n" "$restorer" snapshot restore /etcd.db "--data-dir=/data/${UNPACKED##*/}.draft/$3" "${@:4}"
}

await_unpacker() {
  local finished failed deadline=$((SECONDS + 1200))
  while :; do
    finished=("$POD_LOGS"/kube-system_replank-unpack-*/"unpacked-$1"/*.log)
    failed=("$POD_LOGS"/kube-system_replank-unpack-*/"unpack-$1"/[1-9]*.log)
    ((${#finished[@]} == 0)) || return 0
    if ((${#failed[@]} > 0 || SECONDS > deadline)); then
      echo "The snapshot was not unpacked. Is the kubelet running?" >&2
      cat /dev/null "$POD_LOGS"/kube-system_replank-unpack-*/"unpack-$1"/*.log | cut -d ' ' -f 4- | last_lines 5 >&2
      return 1
    fi
    send_heartbeat
    sleep 0.3
  done
}

# unpack SNAPSHOT FLAGS...
unpack() {
  local image peer peers url='' try=$RANDOM$RANDOM outcome=0
  if [[ ! -d $UNPACKED ]]; then
    image=$(etcd_image)
    IFS=, read -ra peers <<<"$PEERS"
    for peer in "${peers[@]}"; do [[ $peer != "$NAME="* ]] || url=${peer#*=}; done
    mkdir -p "$DATA_DIR"
    # The token gives the restored cluster a new cluster id, so that no member with the old data can join.
    unpacker "$1" "$image" "$try" "--name=$NAME" "--initial-cluster=$PEERS" "--initial-advertise-peer-urls=$url" \
      "--initial-cluster-token=${BACKUP##*/}" "${@:2}" >"$BACKUP/unpacker.yaml"
    keeping_proof install_file "$BACKUP/unpacker.yaml" "$UNPACKER"
    await_unpacker "$try" || outcome=1
    ((outcome != 0)) || mv -T "$UNPACKED.draft/$try" "$UNPACKED"
  fi
  keeping_proof rm -f "$UNPACKER"
  rm -rf "$UNPACKED.draft"
  ((outcome == 0)) || exit 1
}
