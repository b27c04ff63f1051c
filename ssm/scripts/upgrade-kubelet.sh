#!/bin/bash
# Upgrades the kubelet, its configuration, kubeadm and kubectl in place, the way that they were installed, after backing them up.
source lib/protocol.sh
source lib/pods.sh
source lib/exiting.sh
source lib/binaries.sh
source lib/kubeadm.sh
source lib/kubelet.sh
source lib/packages.sh
source lib/reserve.sh

back_up_kubelet() {
  local file
  [[ ! -d $BACKUP/kubelet ]] || return 0
  # The plan had the text as JSON, without its last line break and its control characters.
  [[ -z $KNOWN || $KNOWN == "$(printf %s "$(</var/lib/kubelet/config.yaml)" | tr '\000-\010\013-\037\177' ' ' | sha256sum | cut -c 1-64)" ]] ||
    die "/var/lib/kubelet/config.yaml was edited after the plan, and the upgrade would lose that. Resume the run to plan again."
  mkdir -p "$BACKUP/kubelet.draft"
  for file in $(kubelet_files); do
    [[ ! -e $file ]] || install_file "$file" "$BACKUP/kubelet.draft/${file##*/}"
  done
  list_holds >"$BACKUP/kubelet.draft/holds"
  mv -T "$BACKUP/kubelet.draft" "$BACKUP/kubelet"
}

# Each kubeadm has only its own minor's migration, and a kubelet may skip minors. The next functions stand in for the others'.
is_at_least() { [[ $VERSION =~ ^v1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= $1)); }

# From v1.37 on, kubeadm guesses the runtime's socket unless this file names it.
write_instance_config() {
  local file=/var/lib/kubelet/instance-config.yaml
  is_at_least 37 && [[ ! -e $file ]] || return 0
  printf '%s\n' 'apiVersion: kubelet.config.k8s.io/v1beta1' 'kind: KubeletConfiguration' \
    "containerRuntimeEndpoint: $(runtime_endpoint)" | write_file "$file"
}

# The kubeadm of v1.35.0 refuses a file that has no flag, as its own first try leaves it. So it is lent the one below.
lend_sandbox_flag() {
  local file=/var/lib/kubelet/kubeadm-flags.env
  [[ $VERSION != v1.35.0 || ! -e $file || $(<"$file") == *--* ]] ||
    write_file "$file" <<<'KUBELET_KUBEADM_ARGS="--pod-infra-container-image=pause"'
}

# No kubelet from v1.35 on accepts it, and only that minor's kubeadm removes it.
remove_sandbox_flag() {
  local text file=/var/lib/kubelet/kubeadm-flags.env
  is_at_least 35 && [[ -e $file ]] || return 0
  text=$(<"$file")
  [[ ! $text =~ \ ?--pod-infra-container-image[=\ ][^[:space:]\"]* ]] || write_file "$file" <<<"${text/"${BASH_REMATCH[0]}"/}"
}

# upgrade_files PACKAGE_MANAGER, which is empty where the binaries are staged.
upgrade_files() {
  local name path program='' kubeconfig=/etc/kubernetes/kubelet.conf
  if [[ -n $1 ]]; then
    use_repository_of "$VERSION"
    # kubeadm comes first, so that the new kubelet never starts on the old one's configuration.
    install_packages "$VERSION" kubeadm
    program=$(installed_path_of kubeadm)
    mkdir -p "$STAGING"
  fi
  if has_static_pod kube-apiserver; then
    use_own_api_server
    kubeconfig=$ADMIN_CONF
  fi
  write_instance_config
  lend_sandbox_flag
  KUBEADM=$program quietly kubeadm upgrade node --kubeconfig="$kubeconfig" --skip-phases=preflight,control-plane,addon "$(patches_flag)"
  remove_sandbox_flag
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
  [[ -n $manager ]] || stage kubeadm kubelet kubectl
  back_up_kubelet
  fill_reserves
  rm -f "$BACKUP/kubelet-upgraded"
  # Behind `||` or `if`, no failure inside would end it.
  set +e
  (
    set -e
    upgrade_files "$manager"
  )
  status=$?
  set -e
  ((status == 0)) || BACK=true restore_repositories
  # By these the way back knows a file that somebody has edited since.
  for path in $(kubelet_files); do [[ ! -e $path ]] || quick_digest_of "$path"; done | write_file "$BACKUP/kubelet-upgraded"
  ((status == 0)) || exit "$status"
  start_other_kubelet
  echo '{}'
}
