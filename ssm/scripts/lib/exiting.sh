# shellcheck shell=bash
# Waiting for components that have been told to stop. An API server closes its listener, and then sits out its whole
# grace period on open watches. So once the listener is closed, requests in flight get some seconds and it is ended.

IN_FLIGHT_SECONDS=3

has_closed() {
  local status=0
  local_curl --insecure --output /dev/null "https://$(listener_of kube-apiserver "$1")/livez" || status=$?
  ((status == 7))
}

# await_closing PID SECONDS. Fails if the process has gone, or still listens.
await_closing() {
  local deadline=$((SECONDS + $2))
  while [[ -e /proc/$1 ]] && ((SECONDS < deadline)); do
    ! has_closed "$1" || return 0
    sleep 0.1
  done
  return 1
}

end_api_server() {
  local until=$(($(milliseconds) + IN_FLIGHT_SECONDS * 1000))
  while (($(milliseconds) < until)); do
    [[ -e /proc/$1 ]] || return 0
    sleep 0.05
  done
  # One that was only starting listens by now.
  if has_closed "$1" && [[ $(pid_of kube-apiserver) == "$1" ]]; then send_signal KILL "$1"; fi
}

# await_api_server_exit PID SECONDS
await_api_server_exit() {
  local deadline=$((SECONDS + $2))
  while await_closing "$1" $((deadline - SECONDS)); do end_api_server "$1"; done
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

# await_next_etcd OLD_PID. A kubelet starts no static pod while it waits for an answer about its mirror pod, and an API
# server without its etcd takes minutes to give one. A self-hosted one cannot be withheld, so it is ended meanwhile.
await_next_etcd() {
  local pid deadline=$((SECONDS + 45))
  while [[ $(pid_of etcd) =~ ^($1)?$ ]] && ((SECONDS < deadline)); do
    pid=$(hosted_pid_of kube-apiserver)
    [[ -z $pid ]] || send_signal KILL "$pid"
    sleep 0.3
  done
}

is_self_hosted() {
  local folders=("$POD_LOGS"/kube-system_self-hosted-kube-apiserver-?????_*)
  ((${#folders[@]} > 0))
}
