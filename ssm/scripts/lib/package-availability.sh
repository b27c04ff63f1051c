# shellcheck shell=bash
# Checks whether the package manager would offer a version once its repositories pointed at the target minor. The check
# uses temporary sources, lists and a cache, so the node's own are not changed.
source lib/packages.sh

# The plan waits only a little longer than this for a node's answer.
ASKING_SECONDS=18

# private_apt_config FOLDER MINOR_TO_REPLACE
private_apt_config() {
  local hook
  # The hooks would act on the node's own lists.
  for hook in Pre-Invoke Post-Invoke Post-Invoke-Success; do printf '%s\n' "#clear APT::Update::$hook;"; done
  printf '%s\n' "Dir::State::Lists \"$1/lists\";" "Dir::Cache \"$1/cache\";" 'Acquire::Languages "none";' \
    'Acquire::Retries "0";' 'Acquire::http::Timeout "5";' 'Acquire::https::Timeout "5";'
  # Minor 0 means that no source has the layout of pkgs.k8s.io. Any source may then be the mirror, so apt reads them
  # all.
  [[ $2 == 0 ]] || printf '%s\n' 'Dir::Etc::SourceList "/dev/null";' "Dir::Etc::SourceParts \"$1/sources\";"
}

# apt_missing_package VERSION FOLDER MINOR_TO_REPLACE
apt_missing_package() {
  local name printed
  private_apt_config "$2" "$3" >"$2/apt.conf"
  printed=$(timeout "$ASKING_SECONDS" apt-get --config-file="$2/apt.conf" -qq update 2>&1) || [[ $? != 124 ]] || return 1
  for name in kubeadm kubelet kubectl; do
    if has_deb "$name" && [[ -z $(offered_deb "$name" "$1" --config-file="$2/apt.conf") ]]; then
      echo "apt offers no $name ${1#v}.${printed:+ It said: $(last_lines 4 <<<"$printed")}"
      return
    fi
  done
}

# dnf_missing_package VERSION FOLDER MINOR_TO_REPLACE
dnf_missing_package() {
  local name printed sources=()
  [[ $3 == 0 ]] || sources=(--setopt=reposdir="$2/sources")
  printed=$(timeout "$ASKING_SECONDS" dnf "${DNF_OPTIONS[@]}" "${sources[@]}" --setopt={cachedir,logdir}="$2/cache" --setopt=timeout=5 \
    --setopt=retries=1 repoquery --queryformat='offered: %{name}' kube{adm,let,ctl}-"${1#v}" 2>&1) || [[ $? != 124 ]] || return 1
  for name in kubeadm kubelet kubectl; do
    if has_rpm "$name" && [[ $printed != *"offered: $name"* ]]; then
      echo "dnf offers no $name ${1#v}.${printed:+ It said: $(last_lines 4 <<<"$printed")}"
      return
    fi
  done
}

# missing_package VERSION. Prints which of the node's Kubernetes packages is not offered at this version, or nothing if
# all are. Fails if the check could not be made in time.
missing_package() (
  local manager folder file from count=0
  manager=$(package_manager)
  [[ -n $manager ]] || return 1
  umask 022
  folder=$(mktemp -d /var/tmp/replank-packages.XXXXXX) || return 1
  trap 'rm -rf "$folder"' EXIT
  chmod 755 "$folder"
  mkdir -p "$folder"/{sources,cache,lists/partial}
  from=$(minor_to_replace "${1%.*}")
  for file in $(repository_files); do
    count=$((count + 1))
    with_minor_replaced "$file" "${from:-none}" "${1%.*}" >"$folder/sources/$count-${file##*/}"
  done
  if [[ $manager == apt ]]; then apt_missing_package "$1" "$folder" "$from"; else dnf_missing_package "$1" "$folder" "$from"; fi
)
