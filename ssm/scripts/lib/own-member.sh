# shellcheck shell=bash
# tell_own_member PATH JSON. Prints what this node's etcd member answers, and nothing if it is down.
tell_own_member() {
  local pid
  pid=$(pid_of etcd)
  [[ -z $pid ]] || etcd_curl "$(etcd_certificates_of "$pid")" --data "$2" "$(etcd_http_url_of "$pid")/v3/$1" || true
}
