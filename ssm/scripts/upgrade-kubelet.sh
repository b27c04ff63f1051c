#!/bin/bash
# Backs up the kubelet, its configuration, kubeadm and kubectl, and upgrades them in place, as packages or as plain binaries.
source lib/protocol.sh
source lib/binaries.sh
source lib/changed-kubelet.sh
source lib/disk-reserve.sh
source lib/kubeadm.sh
source lib/local-api-server.sh
source lib/packages.sh

back_up_kubelet() {
  local file
  [[ ! -d $BACKUP/kubelet ]] || return 0
  # The plan read the file as JSON, so its digest covers neither the final line break nor control characters.
  [[ -z $KNOWN || $KNOWN == "$(printf %s "$(</var/lib/kubelet/config.yaml)" | tr '\000-\010\013-\037\177' ' ' | sha256sum | cut -c 1-64)" ]] ||
    die "/var/lib/kubelet/config.yaml was edited after the plan, and the upgrade would lose that. Resume the run to plan again."
  mkdir -p "$BACKUP/kubelet.draft"
  for file in $(kubelet_files); do
    [[ ! -e $file ]] || install_file "$file" "$BACKUP/kubelet.draft/${file##*/}"
  done
  list_holds >"$BACKUP/kubelet.draft/holds"
  mv -T "$BACKUP/kubelet.draft" "$BACKUP/kubelet"
}

# Each kubeadm performs only its own minor's migration, and a kubelet may skip minors. The next functions perform the
# skipped migrations.
is_at_least() { [[ $VERSION =~ ^v1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= $1)); }

# From v1.37 on, kubeadm guesses the runtime's socket unless this file names it.
write_instance_config() {
  local file=/var/lib/kubelet/instance-config.yaml
  is_at_least 37 && [[ ! -e $file ]] || return 0
  printf '%s\n' 'apiVersion: kubelet.config.k8s.io/v1beta1' 'kind: KubeletConfiguration' \
    "containerRuntimeEndpoint: $(runtime_endpoint)" | write_file "$file"
}

# kubeadm v1.35.0 refuses a flags file with no flag, which its own first try can leave. This adds the flag that
# remove_sandbox_flag removes afterwards.
add_sandbox_flag() {
  local file=/var/lib/kubelet/kubeadm-flags.env
  [[ $VERSION != v1.35.0 || ! -e $file || $(<"$file") == *--* ]] ||
    write_file "$file" <<<'KUBELET_KUBEADM_ARGS="--pod-infra-container-image=pause"'
}

# From v1.35 on the kubelet rejects --pod-infra-container-image, and only kubeadm v1.35 removes that flag.
remove_sandbox_flag() {
  local text file=/var/lib/kubelet/kubeadm-flags.env
  is_at_least 35 && [[ -e $file ]] || return 0
  text=$(<"$file")
  [[ ! $text =~ \ ?--pod-infra-container-image[=\ ][^[:space:]\"]* ]] || write_file "$file" <<<"${text/"${BASH_REMATCH[0]}"/}"
}

# upgrade_files PACKAGE_MANAGER. The argument is empty on a node that uses plain binaries.
upgrade_files() {
  local name path program='' kubeconfig=/etc/kubernetes/kubelet.conf
  if [[ -n $1 ]]; then
    use_repository_of "$VERSION"
    # kubeadm is installed first, so that the new kubelet never starts with the old configuration.
    install_packages "$VERSION" kubeadm
    program=$(installed_path_of kubeadm)
    mkdir -p "$STAGING"
  fi
  if has_static_pod kube-apiserver; then
    use_local_api_server
    kubeconfig=$ADMIN_CONF
  fi
  write_instance_config
  add_sandbox_flag
  KUBEADM=$program quietly kubeadm upgrade node --kubeconfig="$kubeconfig" --skip-phases=preflight,control-plane,addon "$(patches_flag)"
  remove_sandbox_flag
  # Installing the kubelet's package may already restart the kubelet.
  close_api_server
  if [[ -n $program ]]; then
    install_packages "$VERSION" kubelet kubectl
    quietly systemctl daemon-reload
  else
    for name in kubeadm kubectl kubelet; do
      path=$(installed_path_of "$name")
      [[ -z $path ]] || install_file "$STAGING/bin/$name" "$path"
    done
  fi
}

main() {
  local path manager status
  manager=$(package_manager)
  [[ -n $manager ]] || stage_binaries kubeadm kubelet kubectl
  back_up_kubelet
  fill_reserves
  rm -f "$BACKUP/kubelet-upgraded"
  # The subshell is not run under `||` or `if`, because bash would then ignore `set -e` inside it.
  set +e
  (
    set -e
    upgrade_files "$manager"
  )
  status=$?
  set -e
  ((status == 0)) || BACK=true restore_repositories
  # A rollback uses these digests to recognize a file that somebody has edited since.
  for path in $(kubelet_files); do [[ ! -e $path ]] || quick_digest_of "$path"; done | write_file "$BACKUP/kubelet-upgraded"
  ((status == 0)) || exit "$status"
  restart_changed_kubelet
  echo '{}'
}
