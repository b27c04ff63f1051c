# shellcheck shell=bash
# Stopping static pods by taking their manifests away. A pod placed after the old one has gone starts in seconds,
# whereas one whose manifest is overwritten waits out the kubelet's back-off.

# The hashes of the pods that are on their way out, and when their processes were seen gone, in milliseconds.
leaving='' exited_at=0

take_away() {
  local component hash
  for component; do require_untouched "$component"; done
  for component; do back_up "$component"; done
  if [[ -n $BACK ]]; then
    # A disk that is too full for the guard must not keep the old manifests out.
    (arm_guard) 2>/dev/null || true
  else
    mkdir -p "$BACKUP/withheld" "$STATE/placed"
    fill_reserves
    arm_guard
  fi
  # An API server that is on its way out still needs etcd for the requests in flight.
  if [[ " $* " == *' etcd '* ]] && is_withheld kube-apiserver; then await_exit kube-apiserver; fi
  for component; do
    for hash in $(hashes_of "$component"); do [[ ! -d $KUBELET_ROOT/pods/$hash ]] || leaving+=" $hash"; done
    ! is_withheld "$component" || continue
    write_file "$BACKUP/withheld/$component" </dev/null
    keeping_proof rm -f "$MANIFESTS/$component.yaml"
  done
}

# The kubelet starts no pod while it is ending one of the same name, and tries again only after ten seconds. It is done
# once it has listed the containers again, which it does each second, and has removed the pod's cgroup.
is_being_tidied() {
  local cgroups=(/sys/fs/cgroup/{,*/}kubepods*/{,*/}*"pod$1"*/)
  ((${#cgroups[@]} > 0 || $(milliseconds) < exited_at + 1500))
}

see_off() {
  await_exit "$@"
  exited_at=$(milliseconds)
}

# Only for speed, so it is not an error if the kubelet takes longer.
await_tidying() {
  local hash deadline=$((SECONDS + 6))
  for hash in $leaving; do
    while is_being_tidied "$hash" && ((SECONDS < deadline)); do sleep 0.05; done
  done
}

withhold() {
  take_away "$@"
  see_off "$@"
  await_tidying
}
