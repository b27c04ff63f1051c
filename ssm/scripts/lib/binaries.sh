# shellcheck shell=bash
# Downloads the target release's binaries into this run's staging folder.
source lib/protocol.sh

architecture() {
  case $(uname -m) in
  x86_64) echo amd64 ;;
  aarch64) echo arm64 ;;
  *) uname -m ;;
  esac
}

# For large files. With the processor's SHA instructions this is several times as fast as digest_of, but it starts more
# slowly.
quick_digest_of() { openssl dgst -sha256 -r <"$1" | cut -c 1-64; }

# Prints the folder if it exists, or else its nearest ancestor that exists.
nearest_folder() {
  local folder=$1
  while [[ ! -d $folder ]]; do folder=$(dirname "$folder"); done
  echo "$folder"
}

# Prints nothing if both folders are mounted noexec or read-only.
folder_for_binaries() {
  local folder
  for folder in "$STATE" "$STATE_IN_OPT"; do
    if [[ ! $(findmnt --noheadings --output=VFS-OPTIONS --target="$(nearest_folder "$folder")" | tail -n 1) =~ ^ro|noexec ]]; then
      echo "$folder"
      return
    fi
  done
}

make_bin_folder() {
  local folder
  [[ ! -d $STAGING/bin ]] || return 0
  folder=$(folder_for_binaries)
  [[ -n $folder ]] || die "Both $STATE and $STATE_IN_OPT are mounted noexec or read-only. Mount one of them so that programs can run from it."
  mkdir -p "$STAGING" "$folder${STAGING#"$STATE"}/bin"
  [[ $folder == "$STATE" ]] || ln -sfT "$folder${STAGING#"$STATE"}/bin" "$STAGING/bin"
}

# url_of NAME VERSION
url_of() {
  local url=${SOURCE//'{version}'/$2}
  url=${url//'{arch}'/$(architecture)}
  echo "${url//'{name}'/$1}"
}

# is_staged_and_current FILE URL. The checksum is fetched again, because the source may have been repaired before the
# run was resumed. If the source does not answer, the staged file is used.
is_staged_and_current() {
  [[ -e $1 ]] || return 1
  curl --silent --fail --location --max-time 5 --output "$1.sha256" "$2.sha256" || return 0
  [[ $(head -c 64 "$1.sha256") == "$(quick_digest_of "$1")" ]]
}

# A binary that the node already has installed, with the right checksum, is copied and not downloaded.
stage_binaries() {
  local name url file expected installed_path
  make_bin_folder
  for name; do
    file=$STAGING/bin/$name
    url=$(url_of "$name" "$VERSION")
    ! is_staged_and_current "$file" "$url" || continue
    download "$url.sha256" "$file.sha256"
    expected=$(head -c 64 "$file.sha256")
    if installed_path=$(type -P "$name") && [[ $(quick_digest_of "$installed_path") == "$expected" ]]; then
      cp "$installed_path" "$file.draft"
    else
      download "$url" "$file.draft"
    fi
    [[ $(quick_digest_of "$file.draft") == "$expected" ]] ||
      die "$url has the checksum $(quick_digest_of "$file.draft"), but $url.sha256 says $expected. Check the source of binaries."
    chmod 755 "$file.draft"
    mv -fT "$file.draft" "$file"
  done
}

# Uses the node's own kubeadm if it has VERSION, so that the source of binaries need not offer the cluster's old
# version.
link_installed_kubeadm() {
  local installed_path
  for installed_path in $(type -aP kubeadm); do
    [[ $("$installed_path" version --output=short) == "$VERSION" ]] || continue
    make_bin_folder
    ln -sfT "$installed_path" "$STAGING/bin/kubeadm"
    return
  done
  return 1
}

download() {
  local error
  error=$(curl --silent --show-error --fail --location --retry 3 --connect-timeout 10 --max-time 300 \
    --output "$2" "$1" 2>&1) || die "Could not download $1: $error. Check that this version exists and that the node can reach it."
}
