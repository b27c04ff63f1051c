#!/bin/bash
# Reports what the plan needs to know about a control-plane node. Changes nothing.
source lib/protocol.sh
source lib/credentials.sh
source lib/etcd-restore-program.sh
source lib/pods.sh

manifest_text() { if lacks_manifest "$1"; then printf null; else json_file "$MANIFESTS/$1.yaml"; fi; }

# On a busy node a healthy component fails a check now and then, which must not block a plan. The components share the
# twelve seconds, so that the answer does not outlast the wait for it.
becomes_healthy() {
  local pid
  pid=$(serving_pid_of "$1")
  until is_healthy "$1" "$pid"; do
    [[ -n $pid ]] && ((SECONDS < 12)) || return 1
    sleep 1
  done
}

health() { json_test becomes_healthy "$1"; }

# Only an explicit denial counts. If the API server does not answer, a separate finding reports that.
is_admin_forbidden() {
  local pid admin=/etc/kubernetes/admin.conf
  pid=$(serving_pid_of kube-apiserver)
  [[ -n $pid && $(local_curl --insecure --cert <(embedded_in "$admin" certificate) --key <(embedded_in "$admin" key) \
    --header 'content-type: application/json' --data '{"spec":{"resourceAttributes":{"verb":"*","group":"*","resource":"*"}}}' \
    "https://$(listener_of kube-apiserver "$pid")/apis/authorization.k8s.io/v1/selfsubjectaccessreviews") =~ \"allowed\":\ *false ]]
}

missing_restorer() {
  local pid restorer
  pid=$(pid_of etcd)
  [[ -n $pid ]] && ! lacks_manifest etcd || return 0
  restorer=$(restorer_in "$(<"$MANIFESTS/etcd.yaml")")
  in_container "$pid" "$restorer" snapshot restore --help &>/dev/null || echo "$restorer"
}

host_names() { head -c 4000 <(cut -d '#' -f 1 /etc/hosts) | tr -s ' \t' '\n'; }

main() {
  printf '{"manifests":%s,"healthy":%s,"criSocket":%s,"hostNames":%s,' \
    "$(json_object manifest_text "${ALL_COMPONENTS[@]}")" "$(json_object health "${ALL_COMPONENTS[@]}")" \
    "$(json_string "$(runtime_endpoint)")" "$(json_string "$(host_names)")"
  printf '"isAdminForbidden":%s,"missingRestorer":%s}' "$(json_test is_admin_forbidden)" "$(json_string "$(missing_restorer)")"
}
