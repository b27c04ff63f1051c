# shellcheck shell=bash
# Copies etcd's data into a rehearsal's sandbox, and lists and deletes the keys of that copy.
source lib/external-etcd.sh
source lib/rehearsal-programs.sh

copy_url() { argument_of kube-apiserver etcd-servers; }


# This is the only program in the sandbox that has the node's network. It has ended before any component starts.
live_etcdctl() {
  local index tls=()
  for ((index = 0; index < ${#CLIENT[@]}; index += 2)); do tls+=("${CLIENT[index]}=/rehearsal/client-$index"); done
  nsenter --net=/proc/1/ns/net env --ignore-environment "PATH=$PATH" chroot "$(root_of etcd)" etcdctl "${tls[@]}" --endpoints="$1" "${@:2}"
}

# run_or_die DESCRIPTION COMMAND...
run_or_die() {
  local output status=0
  output=$("${@:2}" 2>&1) || status=$?
  ((status != 137)) || die "The rehearsal was killed while $1. It may take $((MOST_BYTES >> 20)) MiB of memory."
  ((status == 0)) || die "The rehearsal failed while $1: $(last_lines 1 <<<"$output")"
}

# The snapshot comes from a follower if one answers. Until it is unpacked, it takes its size twice.
copy_etcd_data() {
  local root index server status='' source='' bytes=0 restorer=etcdctl
  root=$(root_of etcd)
  for ((index = 0; index < ${#CLIENT[@]}; index += 2)); do cp "${CLIENT[index + 1]}" "$root/rehearsal/client-$index"; done
  cat /etc/hosts >>"$(path_in etcd /etc/hosts)"
  [[ ! -e /etc/resolv.conf ]] || cat /etc/resolv.conf >"$(path_in etcd /etc/resolv.conf)"
  for server in "${SERVERS[@]}"; do
    status=$(live_etcdctl "$server" endpoint status --write-out=json 2>&1) || continue
    [[ $status =~ \"dbSize\":([0-9]+) ]] || continue
    source=$server bytes=${BASH_REMATCH[1]}
    [[ $status =~ \"member_id\":([0-9]+) && $status == *"\"leader\":${BASH_REMATCH[1]},"* ]] || break
  done
  [[ -n $source ]] || die "etcd did not answer the API server's certificate at ${SERVERS[*]:-any URL}. $(last_lines 1 <<<"$status")"
  ((2 * bytes + LEAST_BYTES <= MOST_BYTES)) ||
    die "The node has no room: a rehearsal with $((bytes >> 20)) MiB of data needs $(((2 * bytes + LEAST_BYTES) >> 20)) MiB, and may take half of the $((MOST_BYTES >> 19)) MiB of memory that are available."
  run_or_die 'taking its snapshot' live_etcdctl "$source" --command-timeout=10m snapshot save /rehearsal/snapshot
  ! in_root etcd -- etcdutl version >/dev/null 2>&1 || restorer=etcdutl
  run_or_die 'unpacking its snapshot' in_root etcd -- "$restorer" snapshot restore /rehearsal/snapshot --data-dir="$(argument_of etcd data-dir)"
  rm "$root"/rehearsal/{snapshot,client-*}
}

copy_etcdctl() { in_root etcd -- etcdctl --endpoints="$(copy_url)" --command-timeout=5m "$@"; }

# Prints every key under PREFIX, without the prefix. etcd loads the values of a whole range even for its keys alone, so
# this asks for a page at a time.
keys_in_copy() {
  local page from=$PREFIX skipped=0
  while :; do
    copy_etcdctl get "$from" "${PREFIX%/}0" --keys-only --limit=5000 | tr --squeeze-repeats '\n' >"$SANDBOX/page"
    mapfile -t -s "$skipped" page <"$SANDBOX/page"
    ((${#page[@]} > 0)) || return 0
    printf '%s\n' "${page[@]#"$PREFIX"}"
    from=${page[-1]} skipped=1
  done
}

# A collection is the part of a key that names a resource, such as "pods" or "cert-manager.io/certificates". Leaves the
# collections in COLLECTIONS, and for each a file of its objects, as NAME or NAMESPACE/NAME.
list_collections() {
  local key collection=/ total
  PREFIX=$(argument_of kube-apiserver etcd-prefix /registry)
  PREFIX=${PREFIX#/} PREFIX=/${PREFIX%/}/ COLLECTIONS=()
  [[ -n $WITH_DATA ]] || return 0
  mkdir "$SANDBOX/names"
  keys_in_copy >"$SANDBOX/keys"
  while IFS= read -r key; do
    if [[ $key != "$collection"/* ]]; then
      collection=${key%%/*}
      [[ ! $key =~ ^(services|[^/]*\.[^/]*)/[^/]+ ]] || collection=${BASH_REMATCH[0]}
      COLLECTIONS+=("$collection")
      exec 7>>"$(names_of "$collection")"
    fi
    printf '%s\n' "${key#"$collection"/}" >&7
  done <"$SANDBOX/keys"
  total=$(wc -l <"$SANDBOX/keys")
  READY_SECONDS=$((READY_SECONDS + total / 1000))
  report '{"fact":"keys","count":%s,"prefix":%s}' "$total" "$(json_string "$PREFIX")"
}

names_of() { echo "$SANDBOX/names/_${1//\//_}"; }

# delete_from_copy COLLECTION NAME...
delete_from_copy() {
  local name names=("${@:2}") first
  for ((first = 0; first < ${#names[@]}; first += 128)); do
    {
      echo
      for name in "${names[@]:first:128}"; do name=${name//\\/\\\\} && printf 'del "%s"\n' "$PREFIX$1/${name//\"/\\\"}"; done
      printf '\n\n'
    } | quietly copy_etcdctl txn
  done
}
