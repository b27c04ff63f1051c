# shellcheck shell=bash
# Waits for components that have been told to stop. An API server closes its listener, and then waits out its whole
# grace period because of open watches. So once the listener is closed, requests in flight get a few seconds, and then
# the process is killed.
source lib/pods.sh

IN_FLIGHT_SECONDS=3
# An API server's process id, and the time in milliseconds at which an earlier operation saw its listener closed.
LISTENER_CLOSED=$MEMORY/listener-closed

is_listener_closed() {
  local status=0
  local_curl --insecure --output /dev/null "https://$(listener_of kube-apiserver "$1")/livez" || status=$?
  ((status == 7))
}

# await_listener_closed PID SECONDS. Fails if the process has exited, or still listens at the deadline.
await_listener_closed() {
  local deadline=$((SECONDS + $2))
  while [[ -e /proc/$1 ]] && ((SECONDS < deadline)); do
    ! is_listener_closed "$1" || return 0
    sleep 0.1
  done
  return 1
}

# await_listener_closed, for a caller that goes on with other work while the requests in flight finish.
record_listener_closed() { await_listener_closed "$1" 60 && echo "$1 $(milliseconds)" >"$LISTENER_CLOSED"; }

await_requests_in_flight() {
  local pid='' closed_at
  [[ ! -e $LISTENER_CLOSED ]] || read -r pid closed_at <"$LISTENER_CLOSED"
  [[ $pid == "$1" ]] || closed_at=$(milliseconds)
  while [[ -e /proc/$1 ]] && (($(milliseconds) < closed_at + IN_FLIGHT_SECONDS * 1000)); do sleep 0.1; done
}

kill_after_grace_period() {
  await_requests_in_flight "$1"
  rm -f "$LISTENER_CLOSED"
  [[ -e /proc/$1 ]] || return 0
  # Checked again, because an API server that was only starting would be listening by now.
  if is_listener_closed "$1" && [[ $(pid_of kube-apiserver) == "$1" ]]; then send_signal KILL "$1"; fi
}

# await_api_server_exit PID SECONDS
await_api_server_exit() {
  local deadline=$((SECONDS + $2))
  while await_listener_closed "$1" $((deadline - SECONDS)); do kill_after_grace_period "$1"; done
}

await_exit() {
  local component pid deadline=$((SECONDS + 100))
  for component; do
    pid=$(pid_of "$component")
    if [[ $component == kube-apiserver && -n $pid ]]; then await_api_server_exit "$pid" 100; fi
    while [[ -n $(pid_of "$component") ]]; do
      ((SECONDS < deadline)) || die "$component still runs 100 s after its manifest was removed. Is the kubelet running?"
      sleep 0.1
    done
  done
}

# await_next_etcd OLD_PID. The kubelet does not start a static pod while it waits for the API server to answer about the
# mirror pod, and an API server without etcd takes minutes to answer. A self-hosted API server has no manifest to
# remove, so its process is killed until the new etcd runs.
await_next_etcd() {
  local pid deadline=$((SECONDS + 45))
  while [[ $(pid_of etcd) =~ ^($1)?$ ]] && ((SECONDS < deadline)); do
    pid=$(self_hosted_pid_of kube-apiserver)
    [[ -z $pid ]] || send_signal KILL "$pid"
    sleep 0.3
  done
}

is_self_hosted() {
  local folders=("$POD_LOGS"/kube-system_self-hosted-kube-apiserver-?????_*)
  ((${#folders[@]} > 0))
}
