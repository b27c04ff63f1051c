#!/bin/bash
# Reports a node's tools, disks and cgroups, and how its kubelet is set up. Changes nothing.
source lib/protocol.sh
source lib/binaries.sh
source lib/package-availability.sh
source lib/patches.sh
source lib/pods.sh
source lib/retention.sh
source lib/runtime.sh

missing_tools() {
  local tool
  for tool in curl findmnt flock nsenter openssl pgrep setpriv systemctl; do type -P "$tool" >/dev/null || echo "$tool"; done
  [[ $(systemctl show --property=LoadState kubelet 2>/dev/null) == *=loaded ]] || echo 'the systemd unit kubelet.service'
  # The scripts call the container runtime over HTTP/2.
  ! type -P curl >/dev/null || [[ $(curl --version) == *HTTP2* ]] || echo 'curl with HTTP/2'
}

# The folder is the only string in the runtime's response. If the runtime does not answer, a separate finding reports
# that.
image_folder() (
  RUNTIME_SOCKET=$(runtime_endpoint) RUNTIME_SOCKET=${RUNTIME_SOCKET#unix://}
  (cri ImageService/ImageFsInfo '') 2>/dev/null || true
  if [[ $(tr -c '[:graph:]' '\n' <"$CRI_ANSWER") =~ /[[:alpha:]][[:alnum:]/._-]+ ]]; then echo "${BASH_REMATCH[0]}"; else echo /var/lib; fi
)

# Prints the free space and inodes of the file system that holds, or would hold, this kind of data.
disk_of() {
  local folder=$STATE pid
  case $1 in
  binaries) folder=$(folder_for_binaries) folder=${folder:-$STATE} ;;
  images) folder=$(image_folder) ;;
  etcd)
    pid=$(pid_of etcd)
    [[ -n $pid ]] || { printf null && return; }
    folder=/proc/$pid/root$(flag_of "$pid" data-dir)
    ;;
  esac
  folder=$(nearest_folder "$folder")
  printf '{"folder":%s,"device":%s,%s}' "$(json_string "${folder#/proc/*/root}")" "$(stat -L -c %d "$folder")" \
    "$(stat -f -c '"blocks":%a,"blockBytes":%S,"inodes":%d,"allInodes":%c' "$folder")"
}

# Prints the folders that a run must write to on this node, but that even root cannot write to.
read_only_folders() {
  local folder folders=("$STATE")
  [[ ! -e /etc/kubernetes/admin.conf ]] || folders+=(/etc/kubernetes/pki "$MANIFESTS" /etc/systemd/system)
  for folder in "${folders[@]}"; do [[ -w $(nearest_folder "$folder") ]] || echo "$folder"; done
}

# Each kubelet file is replaced by a rename, which also fails if the file is a mount point.
read_only_kubelet_files() {
  local file
  for file in $(kubelet_files); do
    [[ ! -e $file ]] || { [[ -w $file && -w ${file%/*} ]] && ! findmnt --mountpoint="$file" >/dev/null; } || echo "$file"
  done
}

# Prints the running kubelet's binary if it is not the file that an in-place upgrade would replace, as when a wrapper
# starts the kubelet.
unexpected_kubelet_path() {
  local pid path
  for pid in $(kubelet_pids); do
    path=$(readlink "/proc/$pid/exe") || continue
    [[ ${path% (deleted)} == "$(installed_path_of kubelet)" ]] || echo "$path"
  done
}

prunable_bytes() {
  local folder total=0
  for folder in $(expired_folders); do total=$((total + $(du -s --block-size=1 "$folder" | cut -f 1))); done
  echo "$total"
}

# Reports only the lines that can affect the kubelet's arguments, since other variables may be secrets. Continued lines
# are joined.
arguments_in() {
  local line text=''
  # shellcheck disable=SC2162
  while read line || [[ -n $line ]]; do
    [[ ! $line =~ ^(ExecStart|EnvironmentFile)\ *=|^[^#\;]*(--|KUBELET) ]] || text+=$line$'\n'
  done <"$1"
  json_string "$text"
}

# Prints every KubeletConfiguration file that --config or --config-dir names in these files. The caller works out which
# of them apply.
configurations_named_in() {
  local text name file pattern="--config(-dir)?[= ]+[\"']?(/[^[:space:]\"'\\]+)(.*)"
  text=$(cat /dev/null "$@")
  while [[ $text =~ $pattern ]]; do
    name=${BASH_REMATCH[2]} text=${BASH_REMATCH[3]}
    [[ -z ${BASH_REMATCH[1]} ]] || name=$(drop_ins_of "$name")
    for file in $name; do [[ ! -f $file || $(<"$file") != *KubeletConfiguration* ]] || echo "$file"; done
  done
}

# The units are read from disk, because systemd may not have reloaded them yet.
unit_files() {
  local units environments=() configurations unit line
  units=("$(systemctl show --property=FragmentPath kubelet | cut -d = -f 2-)" /{lib,usr/lib,run,etc}/systemd/system/kubelet.service.d/*.conf)
  [[ -f ${units[0]} ]] || units=("${units[@]:1}")
  for unit in "${units[@]}"; do
    while read -r line || [[ -n $line ]]; do
      if [[ $line =~ ^EnvironmentFile=-?(.+) && -f ${BASH_REMATCH[1]} ]]; then environments+=("${BASH_REMATCH[1]}"); fi
    done <"$unit"
  done
  printf '"units":%s,"environments":%s' "$(json_object arguments_in "${units[@]}")" "$(json_object arguments_in "${environments[@]}")"
  read -rd '' -a configurations < <(configurations_named_in "${units[@]}" "${environments[@]}") || true
  printf ',"configurations":%s' "$(json_object json_file "${configurations[@]}")"
}

static_pod_path() { kubelet_setting staticPodPath pod-manifest-path "$MANIFESTS"; }

# The kubelet loads every file in its static pod folder whose name does not begin with a dot. The four control-plane
# manifests are left out here.
other_manifests() {
  local file files=()
  for file in "$(static_pod_path)"/*; do
    [[ -f $file && " ${ALL_COMPONENTS[*]/%/.yaml} " != *" ${file##*/} "* ]] || continue
    (($(stat -L -c %s "$file") > 65536)) || [[ $(tr -d '\0' <"$file") != *containers* ]] || files+=("$file")
  done
  json_object json_file "${files[@]}"
}

# Prints the config.yaml that the node's own kubeadm would generate from the cluster's kubelet configuration and the
# node's patches.
generated_config() {
  local STAGING
  STAGING=$(mktemp -d /run/replank-examine.XXXXXX)
  base64 --decode <<<"$CONFIG" >"$STAGING/kubeadm.yaml"
  copy_patches
  if (cd "$STAGING" && env -i PATH="$PATH" KUBEADM_INIT_DRYRUN_DIR="$STAGING" \
    timeout 20 kubeadm init phase kubelet-start --config=kubeadm.yaml --dry-run &>/dev/null); then
    cat "$STAGING"/{,tmp/*/}config.yaml* </dev/null || true
  fi
  rm -rf "$STAGING"
}

main() {
  local refusal VERSION=$PACKAGE_VERSION
  printf '{"missingTools":%s,"disks":%s,"prunableBytes":%s,"cgroupV2":%s,"hasPatches":%s,"packaged":%s,' \
    "$(json_string "$(missing_tools)")" "$(json_object disk_of backups binaries images etcd)" "$(prunable_bytes)" \
    "$(json_test test -e /sys/fs/cgroup/cgroup.controllers)" "$(json_test test -d "$PATCHES")" \
    "$(json_test test -n "$(package_manager)")"
  printf '"readOnlyFolders":%s,"readOnlyKubeletFiles":%s,"canRunBinaries":%s,' "$(json_string "$(read_only_folders)")" \
    "$(json_string "$(read_only_kubelet_files)")" "$(json_test test -n "$(folder_for_binaries)")"
  [[ -e /var/lib/kubelet/instance-config.yaml ]] || printf '"criSocket":%s,' "$(json_string "$(runtime_endpoint)")"
  [[ $(static_pod_path) -ef $MANIFESTS ]] || printf '"otherStaticPodPath":%s,' "$(json_string "$(static_pod_path)")"
  printf '"registersAs":%s,"otherManifests":%s,"hasSeLinux":%s,' "$(json_string "$NODE_NAME")" "$(other_manifests)" \
    "$(json_test test -e /sys/fs/selinux/enforce)"
  if [[ -n $PACKAGE_VERSION ]] && refusal=$(missing_package "$PACKAGE_VERSION"); then
    printf '"packageRefusal":%s,' "$(json_string "$refusal")"
  fi
  # Only workers need this check, because a control-plane node downloads kubeadm during the plan.
  if [[ -n $VERSION && -z $(package_manager) ]] && ! has_static_pod kube-apiserver; then
    printf '"sourceRefusal":%s,' "$(json_string "$(curl --silent --show-error --fail --location --retry 1 --max-time 8 \
      --output /dev/null "$(url_of kubelet "$VERSION").sha256" 2>&1)")"
  fi
  printf '"otherKubelet":%s,"installedKubelet":%s,' "$(json_string "$(unexpected_kubelet_path)")" \
    "$(json_string "$(timeout 10 "$(installed_path_of kubelet)" --version 2>/dev/null)")"
  printf '"clock":%s,' "$(date +%s)"
  printf '%s,"liveConfig":%s,"generatedConfig":%s}' "$(unit_files)" \
    "$(json_string "$(cat /var/lib/kubelet/config.yaml 2>/dev/null)")" "$(json_string "$(generated_config)")"
}
