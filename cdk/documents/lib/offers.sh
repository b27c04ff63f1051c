# shellcheck shell=bash
# Whether apt would offer a version once its sources had moved. It gets sources, lists and a cache of its own, so the
# node's stay as they are.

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

# Prints nothing if apt offers each package that the node has. Fails if that could not be found out in the time
# for which a plan watches a node.
apt_refusal_of() (
  local folder file name from said count=0
  umask 022
  folder=$(mktemp -d /var/tmp/replank-apt.XXXXXX) || return 1
  trap 'rm -rf "$folder"' EXIT
  chmod 755 "$folder"
  mkdir -p "$folder"/{sources,cache,lists/partial}
  from=$(minor_that_moves_to "${1%.*}")
  for file in $(repository_files); do
    count=$((count + 1))
    moved "$file" "${from:-none}" "${1%.*}" >"$folder/sources/$count-${file##*/}"
  done
  private_configuration "$folder" "$from" >"$folder/apt.conf"
  said=$(timeout 18 apt-get --config-file="$folder/apt.conf" -qq update 2>&1) || [[ $? != 124 ]] || return 1
  for name in kubeadm kubelet kubectl; do
    if has_deb "$name" && [[ -z $(offered_deb "$name" "$1" --config-file="$folder/apt.conf") ]]; then
      echo "apt offers no $name ${1#v}.${said:+ It said: $(last_lines 4 <<<"$said")}"
      return
    fi
  done
)
