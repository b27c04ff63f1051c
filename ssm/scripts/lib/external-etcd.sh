# shellcheck shell=bash
# Reaches an external etcd, which replank does not upgrade, with the URLs and certificates of this node's API server.
source lib/pods.sh

SERVERS=() CLIENT=()

# SERVERS stays empty while the API server is down. HTTP_URLS overrides the API server's URLs, which may serve only
# gRPC.
read_etcd_client_flags() {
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

etcd_request() { local_curl "${CLIENT[@]}" "$@"; }
