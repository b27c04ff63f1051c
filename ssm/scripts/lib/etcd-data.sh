# shellcheck shell=bash
# Replaces the data of this node's etcd member with an unpacked snapshot.
source lib/stop-static-pods.sh
source lib/unpacking.sh

# The member's previous data is moved aside, and never deleted.
start_on_unpacked_data() {
  [[ -d $UNPACKED ]] || die "$UNPACKED is gone, so there is no data to start etcd on."
  if [[ -d $UNPACKED/member ]]; then
    # etcd may run as a user other than root.
    chown -R --reference="$DATA_DIR" "$UNPACKED/member"
    stop_static_pods etcd
    write_file "$STATE/moving-data" </dev/null
    [[ ! -e $DATA_DIR/member ]] || mv -T --backup=numbered "$DATA_DIR/member" "$UNPACKED/replaced"
    mv -T "$UNPACKED/member" "$DATA_DIR/member"
    sync "$DATA_DIR"
  fi
  rm -f "$STATE/moving-data"
  if ! lacks_manifest etcd; then
    rm -f "$BACKUP/withheld/etcd"
    return
  fi
  # Restarting the kubelet clears its back-off, which could delay a pod that kept exiting by up to five minutes.
  quietly systemctl restart kubelet
  restore_component etcd
}
