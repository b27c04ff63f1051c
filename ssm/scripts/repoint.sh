#!/bin/bash
# Gives a name in /etc/hosts another address: where it has OLD_ADDRESS, or in any case if that is empty.
source lib/protocol.sh
source lib/settings.sh

repointed() {
  local line address names found=false
  while IFS= read -r line || [[ -n $line ]]; do
    read -r address names <<<"${line%%#*}"
    if [[ " ${names//$'\t'/ } " == *" $NAME "* && ${OLD_ADDRESS:-$address} == "$address" ]]; then
      found=true
      names=" ${names//$'\t'/ } "
      names=${names/" $NAME "/ }
      # The line's other names are the old node's own.
      [[ -z ${names// /} ]] || echo "$address${names% }"
      line="$ADDRESS $NAME"
    fi
    printf '%s\n' "$line"
  done <"$1"
  $found || [[ -n $OLD_ADDRESS ]] || echo "$ADDRESS $NAME"
}

main() {
  local file text
  # A pod on the host's network, such as kube-proxy, has a copy of its own. It is mounted, so it has to stay the same file.
  for file in /etc/hosts "$KUBELET_ROOT"/pods/*/etc-hosts; do
    text=$(repointed "$file")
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
