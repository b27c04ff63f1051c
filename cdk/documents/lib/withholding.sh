# shellcheck shell=bash
# Stopping static pods by taking their manifests away. A pod placed after the old one has gone starts in seconds,
# whereas one whose manifest is overwritten waits out the kubelet's back-off.

withhold() {
  local component pid hash deadline
  for component; do back_up "$component"; done
  arm_guard
  mkdir -p "$BACKUP/withheld"
  for component; do
    ! is_withheld "$component" || continue
    touch "$BACKUP/withheld/$component"
    under_seal rm -f "$MANIFESTS/$component.yaml"
  done

  deadline=$((SECONDS + 100))
  for component; do
    pid=$(pid_of "$component")
    if [[ $component == kube-apiserver && -n $pid ]]; then await_api_server_exit "$pid" 100; fi
    while [[ -n $(pid_of "$component") ]]; do
      ((SECONDS < deadline)) || die "$component still runs 100 s after its manifest was removed. Is the kubelet running?"
      sleep 0.2
    done
  done

  # Only for speed, so it is not an error if the kubelet takes longer to tidy up.
  deadline=$((SECONDS + 6))
  for component; do
    for hash in $(hashes_of "$component"); do
      while [[ -d /var/lib/kubelet/pods/$hash ]] && ((SECONDS < deadline)); do sleep 0.1; done
    done
  done
}
