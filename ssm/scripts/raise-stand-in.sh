#!/bin/bash
# Starts a static pod that stands in for a self-hosted component, with copies of the files that come from Secrets.
source lib/protocol.sh
source lib/pods.sh
source lib/proof.sh
source lib/backups.sh
source lib/kubelet.sh
source lib/stand-in.sh

# Once: after a reboot with no API, the kubelet has none of them.
copy_volumes() {
  local logs volume folder=$BACKUP/volumes/$COMPONENT
  [[ ! -d $folder ]] || return 0
  mkdir -p "$folder.draft"
  for logs in "$POD_LOGS"/kube-system_self-hosted-"$COMPONENT"-?????_*; do
    for volume in "$KUBELET_ROOT/pods/${logs##*_}"/volumes/kubernetes.io~{secret,projected,configmap}/*; do
      [[ ${volume##*/} == kube-api-access-* ]] || cp -RLT "$volume/..data" "$folder.draft/${volume##*/}"
    done
  done
  sync -f "$folder.draft"
  mv -T "$folder.draft" "$folder"
}

main() {
  copy_volumes
  mkdir -p "$BACKUP/manifests"
  base64 --decode <<<"$POD" | write_file "$STAND_IN"
  take_over ||
    die "The stand-in for $COMPONENT is not healthy after two minutes. It said: $(last_lines_of "$POD_LOGS/kube-system_$COMPONENT-$NODE_NAME"_*/*/*.log)"
  # It would otherwise back off from the API server that it has just lost, and hear of no new pod.
  [[ $COMPONENT != kube-apiserver ]] || restart_kubelet
  echo '{}'
}
