#!/bin/bash
# Puts back the kubelet, its configuration, kubeadm and kubectl as they were before the run.
source lib/protocol.sh
source lib/pods.sh
source lib/kubelet.sh

main() {
  local file
  if [[ -d $BACKUP/kubelet ]]; then
    for file in $(kubelet_files); do
      if [[ -e $BACKUP/kubelet/${file##*/} ]]; then install_file "$BACKUP/kubelet/${file##*/}" "$file"; else rm -f "$file"; fi
    done
    start_other_kubelet
  fi
  echo '{}'
}
