# shellcheck shell=bash
# Whether the package manager would offer a version once its sources had moved. It gets sources, lists and a cache of its
# own, so the node's stay as they are.

# A plan watches a node for little longer.
ASKING_SECONDS=18

# private_configuration FOLDER MINOR_THAT_MOVES
private_configuration() {
  local hook
  # The hooks would act on the node's own lists.
  for hook in Pre-Invoke Post-Invoke Post-Invoke-Success; do printf '%s\n' "#clear APT::Update::$hook;"; done
  printf '%s\n' "Dir::State::Lists \"$1/lists\";" "Dir::Cache \"$1/cache\";" 'Acquire::Languages "none";' \
    'Acquire::Retries "0";' 'Acquire::http::Timeout "5";' 'Acquire::https::Timeout "5";'
  # A mirror with a layout of its own is somewhere among all the node's sources.
  [[ $2 == 0 ]] || printf '%s\n' 'Dir::Etc::SourceList "/dev/null";' "Dir::Etc::SourceParts \"$1/sources\";"
}

# apt_refusal VERSION FOLDER MINOR_THAT_MOVES
apt_refusal() {
  local name said
  private_configuration "$2" "$3" >"$2/apt.conf"
  said=$(timeout "$ASKING_SECONDS" apt-get --config-file="$2/apt.conf" -qq update 2>&1) || [[ $? != 124 ]] || return 1
  for name in kubeadm kubelet kubectl; do
    if has_deb "$name" && [[ -z $(offered_deb "$name" "$1" --config-file="$2/apt.conf") ]]; then
      echo "apt offers no $name ${1#v}.${said:+ It said: $(last_lines 4 <<<"$said")}"
      return
    fi
  done
}

# dnf_refusal VERSION FOLDER MINOR_THAT_MOVES
dnf_refusal() {
  local name said sources=()
  [[ $3 == 0 ]] || sources=(--setopt=reposdir="$2/sources")
  said=$(timeout "$ASKING_SECONDS" dnf "${DNF_OPTIONS[@]}" "${sources[@]}" --setopt={cachedir,logdir}="$2/cache" --setopt=timeout=5 \
    --setopt=retries=1 repoquery --queryformat='offered: %{name}' kube{adm,let,ctl}-"${1#v}" 2>&1) || [[ $? != 124 ]] || return 1
  for name in kubeadm kubelet kubectl; do
    if has_rpm "$name" && [[ $said != *"offered: $name"* ]]; then
      echo "dnf offers no $name ${1#v}.${said:+ It said: $(last_lines 4 <<<"$said")}"
      return
    fi
  done
}

# Prints nothing if each package that the node has is on offer. Fails if that could not be found out in time.
refusal_of() (
  local manager folder file from count=0
  manager=$(package_manager)
  [[ -n $manager ]] || return 1
  umask 022
  folder=$(mktemp -d /var/tmp/replank-packages.XXXXXX) || return 1
  trap 'rm -rf "$folder"' EXIT
  chmod 755 "$folder"
  mkdir -p "$folder"/{sources,cache,lists/partial}
  from=$(minor_that_moves_to "${1%.*}")
  for file in $(repository_files); do
    count=$((count + 1))
    moved "$file" "${from:-none}" "${1%.*}" >"$folder/sources/$count-${file##*/}"
  done
  if [[ $manager == apt ]]; then apt_refusal "$1" "$folder" "$from"; else dnf_refusal "$1" "$folder" "$from"; fi
)
