#!/bin/bash
# Puts back the kubelet, its configuration, kubeadm and kubectl as they were before the run.
source lib/protocol.sh
source lib/pods.sh
source lib/exiting.sh
source lib/kubelet.sh
source lib/packages.sh

main() {
  local file version
  if [[ -d $BACKUP/kubelet ]]; then
    for file in $(kubelet_files); do
      if [[ -e $BACKUP/kubelet/${file##*/} ]]; then install_file "$BACKUP/kubelet/${file##*/}" "$file"; else rm -f "$file"; fi
    done
    start_other_kubelet
    # The node is back without the network. The package database follows if the old packages can still be had.
    if [[ -n $(package_manager) ]]; then
      version=$("$(installed_path_of kubelet)" --version | cut -d ' ' -f 2)
      (install_packages "$version" kubeadm kubelet kubectl) 2>/dev/null || true
    fi
  fi
  echo '{}'
}
