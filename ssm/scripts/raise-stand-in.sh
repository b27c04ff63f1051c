#!/bin/bash
# Starts a temporary static pod in place of a self-hosted component, with copies of the files that come from Secrets.
source lib/protocol.sh
source lib/kubelet.sh
source lib/temporary-pod.sh

# The volumes are copied only once, because after a reboot with no API server the kubelet no longer has them.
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
  switch_to_temporary_pod ||
    die "The stand-in for $COMPONENT is not healthy after two minutes. It said: $(last_lines_of "$POD_LOGS/kube-system_$COMPONENT-$NODE_NAME"_*/*/*.log)"
  # Without a restart, the kubelet would back off from the API server that it has just lost, and not learn of new pods.
  [[ $COMPONENT != kube-apiserver ]] || restart_kubelet
  echo '{}'
}
