#!/bin/bash
# Restores the kubelet, its configuration, kubeadm and kubectl from their backups, except for files edited since the upgrade.
source lib/protocol.sh
source lib/binaries.sh
source lib/changed-kubelet.sh
source lib/packages.sh

# A file that matches neither the backup nor the upgrade was edited by somebody, and is kept. An interrupted upgrade
# recorded no digests, so then every file is restored.
restore_file() {
  local digest saved=$BACKUP/kubelet/${1##*/} draft=${1%/*}/.replank-${1##*/}
  # An interrupted upgrade may have left a temporary file as large as a binary.
  [[ ! -e $draft ]] || rm -f "$draft"
  if [[ -e $1 ]]; then
    digest=$(quick_digest_of "$1")
    [[ ! -e $saved || $digest != "$(quick_digest_of "$saved")" ]] || return 0
    [[ ! -e $BACKUP/kubelet-upgraded || $(<"$BACKUP/kubelet-upgraded") == *"$digest"* ]] || return 0
  fi
  if [[ ! -e $saved ]]; then
    rm -f "$1"
  # A binary is too large for the reserved disk space, but a hard link to its backup takes no space.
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
    close_api_server
    restart_changed_kubelet
    # The rollback is complete by now, and has needed no network. The package database is corrected only if the old
    # packages are still available.
    if [[ -n $(package_manager) ]]; then
      version=$("$(installed_path_of kubelet)" --version | cut -d ' ' -f 2)
      (install_packages "$version" kubeadm kubelet kubectl) 2>/dev/null || true
    fi
  fi
  echo '{}'
}
