#!/bin/bash
# Pulls a component's image, and asks its program which arguments it rejects. It gets no network and no file of the node.
source lib/protocol.sh
source lib/runtime.sh
source lib/probing.sh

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

main() {
  local pulled=false error found plugins=''
  if ! has_image "$IMAGES"; then
    pulled=true
    if ! error=$(pull_image "$IMAGES" 2>&1); then
      printf '{"unavailable":%s,"wantsCredentials":%s}' "$(json_string "${error:0:600}")" "$(json_test wants_credentials "$error")"
      return
    fi
  fi
  found=$(rejections)
  [[ $found == '"rejections":null'* ]] || plugins=$(admission_plugins)
  printf '{"pulled":%s,%s,"admissionPlugins":%s}' "$pulled" "$found" "$(json_string "$plugins")"
}
