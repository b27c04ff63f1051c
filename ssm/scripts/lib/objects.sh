# shellcheck shell=bash
# The writes in PATCH, one a line: VERB NAMESPACE:KIND:NAME JSON.

# write VERB NAMESPACE:KIND:NAME JSON FLAGS... A patch tests each value that it replaces, so it overwrites no edit.
write() {
  local namespace kind name
  IFS=: read -r namespace kind name <<<"$2"
  case $1 in
  create) kubectl create --validate=false --filename=- "${@:4}" <<<"$3" ;;
  patch) kubectl patch --namespace="$namespace" "$kind" "$name" --type=json --patch-file=/dev/stdin "${@:4}" <<<"$3" ;;
  delete) kubectl delete --namespace="$namespace" "$kind" "$name" --ignore-not-found "${@:4}" ;;
  esac
}

# write_all FLAGS... The first refusal ends it, and is its answer.
write_all() {
  local verb object json said refusal=''
  while read -r verb object json; do
    said=$(write "$verb" "$object" "$json" "$@" 2>&1) || { refusal="$object: ${said:0:600}" && break; }
  done < <(base64 --decode <<<"$PATCH")
  printf '{"refusal":%s}' "$(json_string "$refusal")"
}
