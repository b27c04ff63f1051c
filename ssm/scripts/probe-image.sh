#!/bin/bash
# Pulls a component's image, and asks its program which arguments it rejects. It gets no network and no file of the node.
source lib/protocol.sh
source lib/runtime.sh
source lib/probing.sh
source lib/restorer.sh

in_runtime() { in_time ctr --address "$RUNTIME_SOCKET" --namespace k8s.io "$@"; }

contained() {
  local said status=0 name=replank-$RUN-$RANDOM
  said=$(in_runtime run --rm --read-only --cgroup '' "$IMAGES" "$name" "$COMPONENTS" "$@") || status=$?
  echo "$said"
  if ((status == NO_ANSWER)); then
    PROBE_SECONDS=5 in_runtime tasks delete --force "$name" >/dev/null || true
    PROBE_SECONDS=5 in_runtime containers delete "$name" >/dev/null || true
  fi
  return "$status"
}

# With --version it checks its arguments, and exits.
accepts() { contained --version "$@"; }

admission_plugins() {
  [[ $COMPONENTS == kube-apiserver && $(contained --help) =~ list\ of\ admission\ plugins:\ ([A-Za-z0-9, ]+) ]] || return 0
  tr -s ', ' '\n' <<<"${BASH_REMATCH[1]}"
}

# Only the runtime's word that there is no such program counts.
missing_restorer() {
  local restorer
  restorer=$(restorer_in "image: $IMAGES")
  [[ $COMPONENTS != etcd || $(COMPONENTS=$restorer contained version) != *'executable file not found'* ]] || echo "$restorer"
}

main() {
  local pulled=false error found plugins='' restorer=''
  if ! has_image "$IMAGES"; then
    pulled=true
    if ! error=$(pull_image "$IMAGES" 2>&1); then
      printf '{"unavailable":%s,"wantsCredentials":%s}' "$(json_string "${error:0:600}")" "$(json_test wants_credentials "$error")"
      return
    fi
  fi
  found=$(rejections)
  [[ $found == '"rejections":null'* ]] || plugins=$(admission_plugins) restorer=$(missing_restorer)
  printf '{"pulled":%s,%s,"admissionPlugins":%s,"missingRestorer":"%s"}' "$pulled" "$found" "$(json_string "$plugins")" "$restorer"
}
