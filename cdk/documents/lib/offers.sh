# shellcheck shell=bash
# Whether apt would offer a version once its sources had moved. It gets sources, lists and a cache of its own, so the
# node's stay as they are.

private_configuration() {
  local hook
  # The hooks would act on the node's own lists.
  for hook in Pre-Invoke Post-Invoke Post-Invoke-Success; do printf '%s\n' "#clear APT::Update::$hook;"; done
  printf '%s\n' "Dir::State::Lists \"$1/lists\";" "Dir::Cache \"$1/cache\";" 'Acquire::Languages "none";'
  # A mirror with a layout of its own is somewhere among all the node's sources.
  [[ -z $(repository_files) ]] || printf '%s\n' 'Dir::Etc::SourceList "/dev/null";' "Dir::Etc::SourceParts \"$1/sources\";"
}

# Prints nothing if apt offers each package that the node has.
apt_refusal_of() (
  local folder file name from said count=0
  umask 022
  folder=$(mktemp -d /var/tmp/replank-apt.XXXXXX) || return 0
  trap 'rm -rf "$folder"' EXIT
  chmod 755 "$folder"
  mkdir -p "$folder"/{sources,cache,lists/partial}
  from=$(minor_that_moves_to "${1%.*}")
  for file in $(repository_files); do
    count=$((count + 1))
    moved "$file" "${from:-none}" "${1%.*}" >"$folder/sources/$count-${file##*/}"
  done
  private_configuration "$folder" >"$folder/apt.conf"
  said=$(timeout 80 apt-get --config-file="$folder/apt.conf" -qq update 2>&1) || [[ $? != 124 ]] || said='apt-get update did not end in 80 s.'
  for name in kubeadm kubelet kubectl; do
    if has_deb "$name" && [[ -z $(offered_deb "$name" "$1" --config-file="$folder/apt.conf") ]]; then
      echo "apt offers no $name ${1#v}.${said:+ It said: $(last_lines 4 <<<"$said")}"
      return
    fi
  done
)
