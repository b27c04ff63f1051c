# shellcheck shell=bash
# Applies the writes to API objects that PATCH lists, one per line: VERB NAMESPACE:KIND:NAME JSON.
source lib/kubeadm.sh

# apply_write VERB NAMESPACE:KIND:NAME JSON FLAGS... A JSON patch tests each value that it replaces, so it cannot
# overwrite an edit.
apply_write() {
  local namespace kind name
  IFS=: read -r namespace kind name <<<"$2"
  case $1 in
  create) kubectl create --validate=false --filename=- "${@:4}" <<<"$3" ;;
  patch) kubectl patch --namespace="$namespace" "$kind" "$name" --type=json --patch-file=/dev/stdin "${@:4}" <<<"$3" ;;
  delete) kubectl delete --namespace="$namespace" "$kind" "$name" --ignore-not-found "${@:4}" ;;
  esac
}

# apply_writes FLAGS... Stops at the first write that fails, and reports that error as "refusal".
apply_writes() {
  local verb object json printed refusal=''
  while read -r verb object json; do
    printed=$(apply_write "$verb" "$object" "$json" "$@" 2>&1) || { refusal="$object: ${printed:0:600}" && break; }
  done < <(base64 --decode <<<"$PATCH")
  printf '{"refusal":%s}' "$(json_string "$refusal")"
}
