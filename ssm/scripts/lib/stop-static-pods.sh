# shellcheck shell=bash
# Stops static pods by removing their manifests. A pod whose manifest is installed after the old pod has gone starts in
# seconds, whereas overwriting a manifest means waiting out the kubelet's back-off. $BACKUP/withheld has a marker file
# for each manifest that replank has removed.
source lib/disk-reserve.sh
source lib/process-exit.sh
source lib/watchdog-recovery.sh

# The hashes of the pods that are stopping, and the time in milliseconds at which their processes were seen to have
# exited.
leaving='' exited_at=0

remove_manifests() {
  local component hash
  for component; do require_untouched "$component"; done
  for component; do back_up "$component"; done
  if [[ -n $BACK ]]; then
    # A rollback must go on even if the disk is too full to arm the watchdog.
    (arm_watchdog) 2>/dev/null || true
  else
    mkdir -p "$BACKUP/withheld" "$STATE/placed"
    fill_reserves
    arm_watchdog
  fi
  # An API server that is shutting down still needs etcd for its requests in flight.
  if [[ " $* " == *' etcd '* ]] && lacks_manifest kube-apiserver; then await_exit kube-apiserver; fi
  for component; do
    for hash in $(hashes_of "$component"); do [[ ! -d $KUBELET_ROOT/pods/$hash ]] || leaving+=" $hash"; done
    ! lacks_manifest "$component" || continue
    write_file "$BACKUP/withheld/$component" </dev/null
    keeping_proof rm -f "$MANIFESTS/$component.yaml"
  done
}

# The kubelet does not start a pod while it is terminating a pod of the same name, and retries only after ten seconds.
# Termination is over once the kubelet has relisted the containers, which it does each second, and has removed the pod's
# cgroup.
is_cleanup_pending() {
  local cgroups=(/sys/fs/cgroup/{,*/}kubepods*/{,*/}*"pod$1"*/)
  ((${#cgroups[@]} > 0 || $(milliseconds) < exited_at + 1500))
}

await_pods_stopped() {
  await_exit "$@"
  exited_at=$(milliseconds)
}

# This wait only saves time, so it is not an error if the kubelet takes longer.
await_kubelet_cleanup() {
  local hash deadline=$((SECONDS + 6))
  for hash in $leaving; do
    while is_cleanup_pending "$hash" && ((SECONDS < deadline)); do sleep 0.05; done
  done
}

stop_static_pods() {
  remove_manifests "$@"
  await_pods_stopped "$@"
  await_kubelet_cleanup
}
