#!/bin/bash
# Has a stand-in make way for the DaemonSet's pod, and puts it back if that pod does not become healthy.
source lib/protocol.sh
source lib/pods.sh
source lib/exiting.sh
source lib/proof.sh
source lib/credentials.sh
source lib/backups.sh
source lib/guard.sh
source lib/reserve.sh
source lib/withholding.sh
source lib/kubelet.sh
source lib/stand-in.sh

# A restart ends the kubelet's back-off. Once it has tried the pod again, it needs no API to go on trying.
await_attempt() {
  local last deadline=$((SECONDS + 120))
  last=$(latest_hosted_log "$COMPONENT")
  restart_kubelet
  while [[ $(latest_hosted_log "$COMPONENT") == "$last" && -z $(hosted_pid_of "$COMPONENT") ]]; do
    ((SECONDS < deadline)) || die "The kubelet has not started the pod of self-hosted-$COMPONENT in two minutes. The stand-in stays."
    sleep 0.2
  done
}

# It has failed once a container that started with the port free has exited.
await_hosted_pod() {
  local last log deadline=$((SECONDS + 240))
  last=$(latest_hosted_log "$COMPONENT")
  until holds_health hosted_pid_of; do
    log=$(latest_hosted_log "$COMPONENT")
    if [[ $log != "$last" && -s $log && -z $(hosted_pid_of "$COMPONENT") ]] || ((SECONDS > deadline)); then return 1; fi
    check_in
    sleep 0.3
  done
}

main() {
  local said
  if [[ -e $STAND_IN ]]; then
    if holds_health pid_of; then await_attempt; fi
    withhold "$COMPONENT"
    if ! await_hosted_pod; then
      said=$(last_lines_of "$(latest_hosted_log "$COMPONENT")" || true)
      take_over || die "Neither self-hosted-$COMPONENT nor its stand-in becomes healthy. The first said:"$'\n'"$said"
      die "self-hosted-$COMPONENT did not become healthy, and its stand-in is back. Its last log lines:"$'\n'"$said"
    fi
    rm -f "$STAND_IN" "$BACKUP/withheld/$COMPONENT"
  fi
  anything_withheld || disarm_guard
  # With no API server to ask, a restarted kubelet would never hear of the pod again.
  if [[ $COMPONENT == kube-apiserver ]] && holds_health hosted_pid_of; then restart_kubelet; fi
  echo '{}'
}
