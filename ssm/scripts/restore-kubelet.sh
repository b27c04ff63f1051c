#!/bin/bash
# Puts back the kubelet, its configuration, kubeadm and kubectl as they were before the run, unless edited since.
source lib/protocol.sh
source lib/pods.sh
source lib/exiting.sh
source lib/binaries.sh
source lib/kubelet.sh
source lib/packages.sh

# A file that is neither the old one nor the upgrade's is somebody's own. An upgrade that was cut off left no digests.
restore_file() {
  local digest saved=$BACKUP/kubelet/${1##*/} draft=${1%/*}/.replank-${1##*/}
  # Left by an upgrade that was cut off, and perhaps as large as a program.
  [[ ! -e $draft ]] || rm -f "$draft"
  if [[ -e $1 ]]; then
    digest=$(quick_digest_of "$1")
    [[ ! -e $saved || $digest != "$(quick_digest_of "$saved")" ]] || return 0
    [[ ! -e $BACKUP/kubelet-upgraded || $(<"$BACKUP/kubelet-upgraded") == *"$digest"* ]] || return 0
  fi
  if [[ ! -e $saved ]]; then
    rm -f "$1"
  # A program is too large for the reserve, and a second name for its backup takes no room.
  elif [[ -x $saved ]] && (($(stat -f -c '%a * %S' "${1%/*}") < $(stat -c %s "$saved"))); then
    ln "$saved" "$draft"
    mv -fT "$draft" "$1"
  else
    install_file "$saved" "$1"
  fi
}

main() {
  local file version
  # The attempt that upgraded this node is the latest that has a backup of its kubelet.
  if [[ -n $EARLIER ]]; then
    for file in "$STATE"/backups/*-"$RUN"*/kubelet; do [[ ! $file -nt $BACKUP/kubelet ]] || BACKUP=${file%/*}; done
    [[ -d $BACKUP/kubelet ]] || die "The run did not upgrade this node's kubelet, so it has no older one to go back to."
  fi
  if [[ -d $BACKUP/kubelet ]]; then
    for file in $(kubelet_files); do restore_file "$file"; done
    restore_repositories
    start_other_kubelet
    # The node is back without the network. The package database follows if the old packages can still be had.
    if [[ -n $(package_manager) ]]; then
      version=$("$(installed_path_of kubelet)" --version | cut -d ' ' -f 2)
      (install_packages "$version" kubeadm kubelet kubectl) 2>/dev/null || true
    fi
  fi
  echo '{}'
}
