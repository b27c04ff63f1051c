#!/bin/bash
# Points NAME at ADDRESS in /etc/hosts. If OLD_ADDRESS is set, only entries with that address change.
source lib/protocol.sh
source lib/settings.sh

updated_hosts() {
  local line address names found=false
  while IFS= read -r line || [[ -n $line ]]; do
    read -r address names <<<"${line%%#*}"
    if [[ " ${names//$'\t'/ } " == *" $NAME "* && ${OLD_ADDRESS:-$address} == "$address" ]]; then
      found=true
      names=" ${names//$'\t'/ } "
      names=${names/" $NAME "/ }
      # The other names on the line belong to the old node, and keep its address.
      [[ -z ${names// /} ]] || echo "$address${names% }"
      line="$ADDRESS $NAME"
    fi
    printf '%s\n' "$line"
  done <"$1"
  $found || [[ -n $OLD_ADDRESS ]] || echo "$ADDRESS $NAME"
}

main() {
  local file text
  # A pod on the host network, such as kube-proxy, has its own copy of the hosts file. The copy is bind-mounted, so it
  # must be overwritten in place.
  for file in /etc/hosts "$KUBELET_ROOT"/pods/*/etc-hosts; do
    text=$(updated_hosts "$file")
    if [[ $text == "$(<"$file")" ]]; then
      continue
    elif [[ $file == /etc/hosts ]]; then
      cp --preserve=mode,ownership "$file" "$STATE/hosts"
      printf '%s\n' "$text" >"$STATE/hosts"
      install_file "$STATE/hosts" "$file"
    elif [[ -n $OLD_ADDRESS ]]; then
      printf '%s\n' "$text" >"$file"
    fi
  done
  echo '{}'
}
