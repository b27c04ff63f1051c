# shellcheck shell=bash
# The target release's binaries, in this run's staging folder.

architecture() {
  case $(uname -m) in
  x86_64) echo amd64 ;;
  aarch64) echo arm64 ;;
  *) uname -m ;;
  esac
}

# For large files: several times as fast as digest_of where the processor has instructions for it, but slower to start.
quick_digest_of() { openssl dgst -sha256 -r <"$1" | cut -c 1-64; }

# The folder itself, or else the nearest above it that exists.
nearest_folder() {
  local folder=$1
  while [[ ! -d $folder ]]; do folder=$(dirname "$folder"); done
  echo "$folder"
}

# Prints nothing if programs can be run from neither.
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

# A run that is resumed may find that the source has been repaired. One that does not answer is no reason to stop.
is_current() {
  [[ -e $1 ]] || return 1
  curl --silent --fail --location --max-time 5 --output "$1.sha256" "$2.sha256" || return 0
  [[ $(head -c 64 "$1.sha256") == "$(quick_digest_of "$1")" ]]
}

# One that the node has installed already is not downloaded.
stage() {
  local name url file expected own
  make_bin_folder
  for name; do
    file=$STAGING/bin/$name
    url=$(url_of "$name" "$VERSION")
    ! is_current "$file" "$url" || continue
    download "$url.sha256" "$file.sha256"
    expected=$(head -c 64 "$file.sha256")
    if own=$(type -P "$name") && [[ $(quick_digest_of "$own") == "$expected" ]]; then
      cp "$own" "$file.draft"
    else
      download "$url" "$file.draft"
    fi
    [[ $(quick_digest_of "$file.draft") == "$expected" ]] ||
      die "$url has the checksum $(quick_digest_of "$file.draft"), but $url.sha256 says $expected. Check the source of binaries."
    chmod 755 "$file.draft"
    mv -fT "$file.draft" "$file"
  done
}

# The source of binaries need not offer a version that is being left, if the node has it.
borrow_kubeadm() {
  local own
  for own in $(type -aP kubeadm); do
    [[ $("$own" version --output=short) == "$VERSION" ]] || continue
    make_bin_folder
    ln -sfT "$own" "$STAGING/bin/kubeadm"
    return
  done
  return 1
}

download() {
  local error
  error=$(curl --silent --show-error --fail --location --retry 3 --connect-timeout 10 --max-time 300 \
    --output "$2" "$1" 2>&1) || die "Could not download $1: $error. Check that this version exists and that the node can reach it."
}
