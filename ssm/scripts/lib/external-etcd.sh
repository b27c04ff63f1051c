# shellcheck shell=bash
# An etcd that is not replank's to change, reached as this node's API server reaches it.

SERVERS=() CLIENT=()

# It finds no server while the API server is down. HTTP_URLS replaces the API server's URLs, which may serve only gRPC.
learn_from_api_server() {
  local pid pair
  pid=$(serving_pid_of kube-apiserver)
  [[ -n $pid ]] || return 0
  IFS=, read -ra SERVERS <<<"$(flag_of "$pid" etcd-servers)"
  [[ -z $HTTP_URLS ]] || read -ra SERVERS <<<"$HTTP_URLS"
SERVERS=("${SERVERS[@]%/}")
  for pair in cacert:etcd-cafile cert:etcd-certfile key:etcd-keyfile; do
    [[ -z $(flag_of "$pid" "${pair#*:}") ]] || CLIENT+=("--${pair%:*}" "$(file_of "$pid" "${pair#*:}")")
  done
}

reach() { local_curl "${CLIENT[@]}" "$@"; }
