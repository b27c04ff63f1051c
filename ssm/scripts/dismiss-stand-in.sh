#!/bin/bash
# Stops a temporary static pod so that the DaemonSet's pod can start, and starts it again if the DaemonSet's pod is not healthy.
source lib/protocol.sh
source lib/kubelet.sh
source lib/stop-static-pods.sh
source lib/temporary-pod.sh

# Restarting the kubelet clears its back-off. Once the kubelet has tried to start the pod, it keeps retrying without an
# API server.
await_start_attempt() {
  local last deadline=$((SECONDS + 120))
  last=$(latest_self_hosted_log "$COMPONENT")
  restart_kubelet
  while [[ $(latest_self_hosted_log "$COMPONENT") == "$last" && -z $(self_hosted_pid_of "$COMPONENT") ]]; do
    ((SECONDS < deadline)) || die "The kubelet has not started the pod of self-hosted-$COMPONENT in two minutes. The stand-in stays."
    sleep 0.2
  done
}

# The self-hosted pod has failed once a container that started with the port free has exited.
await_self_hosted_pod() {
  local last log deadline=$((SECONDS + 240))
  last=$(latest_self_hosted_log "$COMPONENT")
  until is_stably_healthy self_hosted_pid_of; do
    log=$(latest_self_hosted_log "$COMPONENT")
    if [[ $log != "$last" && -s $log && -z $(self_hosted_pid_of "$COMPONENT") ]] || ((SECONDS > deadline)); then return 1; fi
    send_heartbeat
    sleep 0.3
  done
}

main() {
  local printed
  if [[ -e $STAND_IN ]]; then
    if is_stably_healthy pid_of; then await_start_attempt; fi
    stop_static_pods "$COMPONENT"
    if ! await_self_hosted_pod; then
      printed=$(last_lines_of "$(latest_self_hosted_log "$COMPONENT")" || true)
      switch_to_temporary_pod || die "Neither self-hosted-$COMPONENT nor its stand-in becomes healthy. The first said:"$'\n'"$printed"
      die "self-hosted-$COMPONENT did not become healthy, and its stand-in is back. Its last log lines:"$'\n'"$printed"
    fi
    rm -f "$STAND_IN" "$BACKUP/withheld/$COMPONENT"
  fi
  any_manifest_removed || disarm_watchdog
  # The kubelet is restarted only once an API server serves. Otherwise the kubelet would never learn of the pod again.
  if [[ $COMPONENT == kube-apiserver ]] && is_stably_healthy self_hosted_pid_of; then restart_kubelet; fi
  echo '{}'
}
