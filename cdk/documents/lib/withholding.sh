# shellcheck shell=bash
# Stopping static pods by taking their manifests away. A pod placed after the old one has gone starts in seconds,
# whereas one whose manifest is overwritten waits out the kubelet's back-off.

take_away() {
  local component
  # An API server that is on its way out still needs etcd for the requests in flight.
  if [[ " $* " == *' etcd '* ]] && is_withheld kube-apiserver; then await_exit kube-apiserver; fi
  for component; do back_up "$component"; done
  arm_guard
  mkdir -p "$BACKUP/withheld"
  for component; do
    ! is_withheld "$component" || continue
    touch "$BACKUP/withheld/$component"
    under_seal rm -f "$MANIFESTS/$component.yaml"
  done
}

# Removing a pod's cgroup is the last thing that the kubelet does to end it. Its folder goes at about that time, and
# serves where the cgroups are in another place.
is_being_tidied() {
  local roots=(/sys/fs/cgroup/{,*/}kubepods*/) cgroups=(/sys/fs/cgroup/{,*/}kubepods*/{,*/}*"pod$1"*/)
  if ((${#roots[@]} > 0)); then ((${#cgroups[@]} > 0)); else [[ -d /var/lib/kubelet/pods/$1 ]]; fi
}

# Only for speed, so it is not an error if the kubelet takes longer.
await_tidying() {
  local component hash deadline=$((SECONDS + 6))
  for component; do
    for hash in $(hashes_of "$component"); do
      is_being_tidied "$hash" || continue
      while is_being_tidied "$hash" && ((SECONDS < deadline)); do sleep 0.05; done
      sleep 0.1
    done
  done
}

withhold() {
  take_away "$@"
  await_exit "$@"
  await_tidying "$@"
}
