#!/bin/bash
# Starts the components in WORDS in a sandbox, on a copy of etcd's data or on no data, and reports what they do. Changes nothing.
source lib/protocol.sh
source lib/external-etcd.sh
source lib/rehearsal-objects.sh
source lib/rehearsal-templates.sh
source lib/rehearsal-unit.sh
source lib/runtime.sh

# Without data, the components need about this much memory.
LEAST_BYTES=$((512 * 1024 * 1024))

is_etcd_ready() { [[ $(local_curl "$(copy_url)/health") == *'"health":"true"'* ]]; }
# A bare connection costs far less than a start of curl, and these are tried five times a second.
is_open() { : 2>/dev/null <>"/dev/tcp/127.0.0.1/$1"; }
is_listening() { is_open 6443 && api --output /dev/null --max-time 4 "$COPY_API/version"; }
is_ready() { [[ $(api --max-time 4 "$COPY_API/readyz" | tee "$SANDBOX/kube-apiserver/checks") == ok ]]; }
is_scheduler_ready() { is_open 10259 && local_curl --fail --insecure --output /dev/null https://127.0.0.1:10259/readyz; }

# The controller manager has no /readyz, so only its log shows whether its caches are filled.
has_filled_caches() {
  local line waiting=0 filled=0
  while IFS= read -r line; do
    case $line in

    *'Waiting for caches to sync'*) ((++waiting)) ;;
    *'Caches are synced'*) ((++filled)) ;;
    esac
  done <"$SANDBOX/kube-controller-manager/log"
  ((filled >= waiting && filled > 2))
}

# Runs inside the sandbox.
rehearse() {
  prepare_sandbox
  [[ -z $WITH_DATA ]] || copy_etcd_data
  prepare_api_server
  start etcd
  expect_ready etcd is_etcd_ready || return 0
  list_collections
  start kube-apiserver
  await kube-apiserver is_listening || return 0
  read_built_in_resources
  expect_ready kube-apiserver is_ready || return 0
  read_custom_resources
  try_pod_templates
  # These two change the copy, so they come last.
  start kube-scheduler
  start kube-controller-manager
  expect_ready kube-scheduler is_scheduler_ready || true
  expect_ready kube-controller-manager has_filled_caches || true
}

# Pulls the images that the node lacks, and prints the id of each image.
ensure_images() {
  local word error image
  while IFS= read -r -d '' word; do
    [[ $word =~ ^[a-z-]+\ image\ (.*) ]] || continue
    image=${BASH_REMATCH[1]}
    has_image "$image" || error=$(pull_image "$image" 2>&1 && has_image "$image") || die "The image $image could not be pulled: ${error:0:300}"
    [[ ! $(tr -cd '[:print:]' <"$CRI_ANSWER") =~ sha256:[0-9a-f]{64} ]] || echo "${BASH_REMATCH[0]}"
  done < <(base64 --decode <<<"$WORDS")
}

# The rest of the plan and the prepull go on meanwhile, so the lock is not theirs. A repeat waits for as long as a sandbox may
# run. It gets the stored result only if the prepull has found the same images under their tags.
as_rehearsal() {
  refuse_if_late
  [[ $RUNTIME_SOCKET == *containerd* && -n $(type -P ctr) ]] || die "Only containerd's ctr can mount an image."
  mkdir -p "$STAGING"
  lock "$STAGING/rehearsal-lock" 20
  ensure_images >"$ANSWER.images"
  run_once "$STAGING/results/$(digest_of "$ANSWER.images")"
}

main() {
  local pid HTTP_URLS='' began=$SECONDS
  read_etcd_client_flags
  pid=$(pid_of etcd)
  [[ -z $pid ]] || SERVERS=("$(etcd_url_of "$pid")")
  run_in_sandbox rehearse WORDS WITH_DATA RUNTIME_SOCKET SERVERS CLIENT LEAST_BYTES COPY_API
  printf '{"seconds":%s,"failure":%s,"facts":[%s]}' $((SECONDS - began)) "$(json_file "$REPORT/failure")" "$(paste --serial --delimiters=, "$REPORT/facts")"
}
