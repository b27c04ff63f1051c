# shellcheck shell=bash
# Calls the JSON gateway of this node's etcd member.
source lib/pods.sh

# post_to_local_etcd PATH JSON. Prints the response of this node's etcd member, or nothing if the member is down.
post_to_local_etcd() {
  local pid
  pid=$(pid_of etcd)
  [[ -z $pid ]] || etcd_curl "$(etcd_certificates_of "$pid")" --data "$2" "$(etcd_http_url_of "$pid")/v3/$1" || true
}
