#!/bin/bash
# Pulls a component's image, and reports which arguments its program rejects. The container has no network and no host files.
source lib/protocol.sh
source lib/etcd-restore-program.sh
source lib/probing.sh
source lib/runtime.sh

in_runtime() { with_probe_timeout ctr --address "$RUNTIME_SOCKET" --namespace k8s.io "$@"; }

run_in_image() {
  local printed status=0 name=replank-$RUN-$RANDOM
  printed=$(in_runtime run --rm --read-only --cgroup '' "$IMAGES" "$name" "$COMPONENTS" "$@") || status=$?
  echo "$printed"
  if ((status == NO_ANSWER)); then
    PROBE_SECONDS=5 in_runtime tasks delete --force "$name" >/dev/null || true
    PROBE_SECONDS=5 in_runtime containers delete "$name" >/dev/null || true
  fi
  return "$status"
}

# With --version the program checks its arguments and exits.
accepts() { run_in_image --version "$@"; }

admission_plugins() {
  [[ $COMPONENTS == kube-apiserver && $(run_in_image --help) =~ list\ of\ admission\ plugins:\ ([A-Za-z0-9, ]+) ]] || return 0
  tr -s ', ' '\n' <<<"${BASH_REMATCH[1]}"
}

# The restore program counts as missing only if the runtime reports that the executable was not found.
missing_restorer() {
  local restorer
  restorer=$(restorer_in "image: $IMAGES")
  [[ $COMPONENTS != etcd || $(COMPONENTS=$restorer run_in_image version) != *'executable file not found'* ]] || echo "$restorer"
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
