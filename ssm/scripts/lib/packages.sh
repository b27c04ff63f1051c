# shellcheck shell=bash
# kubeadm, kubelet and kubectl where apt or dnf installed them. Each keeps its hold or its version lock.

package_manager() {
  local kubelet
  kubelet=$(installed_path_of kubelet)
  if dpkg-query --search "$kubelet" &>/dev/null; then echo apt; elif rpm --query --file "$kubelet" &>/dev/null; then echo dnf; fi
}

# pkgs.k8s.io has a repository for each minor, and so have its mirrors. Files with other endings, such as .save, are not read.
repository_files() {
  local file
  for file in /etc/apt/sources.list{,.d/*.list,.d/*.sources} /etc/yum.repos.d/*.repo; do
    [[ ! -f $file || $(<"$file") != *core:/stable:/v1.* ]] || echo "$file"
  done
}

is_as_moved() { [[ -e $BACKUP/repositories/new$1 && $(<"$1") == "$(<"$BACKUP/repositories/new$1")" ]]; }

# minor_that_moves_to v1.N. Where some source lists it already, none does. Otherwise only the newest minor's
# entries move: apt refuses every command once two entries for one repository name different keys. With no entry at all, it is 0.
minor_that_moves_to() {
  local file line minor newest=0
  for file in $(repository_files); do
    while IFS= read -r line || [[ -n $line ]]; do
      [[ ${line%%#*} =~ core:/stable:/v1\.([0-9]+) ]] || continue
      minor=${BASH_REMATCH[1]}
      [[ v1.$minor != "$1" ]] || return 0
      ((minor < newest)) || newest=$minor
    done <"$file"
  done
  echo "$newest"
}

# moved FILE MINOR v1.N
moved() {
  local line
  while IFS= read -r line || [[ -n $line ]]; do
    [[ ! $line =~ ^([^#]*core:/stable:/)v1\.$2([^0-9].*)?$ ]] || line=${BASH_REMATCH[1]}$3${BASH_REMATCH[2]}
    printf '%s\n' "$line"
  done <"$1"
}

# Each file is backed up first.
use_repository_of() {
  local file newest wanted=${1%.*}
  newest=$(minor_that_moves_to "$wanted")
  [[ -n $newest || -e $BACKUP/repositories/$wanted ]] || return 0
  # A try that is cut off between two files goes on with the same minor.
  [[ -e $BACKUP/repositories/$wanted ]] || write_file "$BACKUP/repositories/$wanted" <<<"$newest"
  newest=$(<"$BACKUP/repositories/$wanted")
  for file in $(repository_files); do
    [[ $(<"$file") == *"core:/stable:/v1.$newest"[!0-9]* ]] || continue
    is_as_moved "$file" || install_file "$file" "$BACKUP/repositories/old$file"
    cp --preserve=mode,ownership "$file" "$STATE/repository"
    moved "$file" "$newest" "$wanted" >"$STATE/repository"
    install_file "$STATE/repository" "$BACKUP/repositories/new$file"
    install_file "$STATE/repository" "$file"
  done
}

# A file that has been edited since stays as it is.
restore_repositories() {
  local file
  for file in $(repository_files); do
    ! is_as_moved "$file" || install_file "$BACKUP/repositories/old$file" "$file"
  done
  # The next try looks afresh, since somebody may add the minor meanwhile.
  for file in "$BACKUP"/repositories/v1.*; do rm -f "$file"; done
}

# unattended-upgrades or Patch Manager may hold a lock, for which dpkg, apt-mark and apt-get update do not wait.
when_unlocked() {
  local output deadline=$((SECONDS + 240))
  until output=$("$@" 2>&1); do
    if [[ ! $output =~ Could\ not\ get\ lock|locked\ by\ another\ process ]] || ((SECONDS > deadline)); then
      die "$1 failed: $(last_lines 15 <<<"$output")"
    fi
    sleep 2
  done
}

apt_get() { DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l when_unlocked apt-get --yes -o Dpkg::Options::=--force-confold "$@"; }

has_deb() { [[ -n $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) ]]; }

# offered_deb NAME VERSION OPTIONS... Prints the package's own version.
offered_deb() { [[ ! $(apt-cache madison "$1" "${@:3}" 2>/dev/null) =~ \|\ +(${2#v}-[^ ]+) ]] || echo "${BASH_REMATCH[1]}"; }

apt_install() {
  local name offered said wanted=() held
  # An earlier try may have been cut off. Another repository's trouble is none of ours.
  when_unlocked dpkg --configure --pending
  said=$( (apt_get update) 2>&1) || true
  for name in "${@:2}"; do
    has_deb "$name" || continue
    offered=$(offered_deb "$name" "$1")
    [[ -n $offered ]] || die "apt offers no $name ${1#v}. Check the node's Kubernetes repository. $said"
    wanted+=("$name=$offered")
  done
  ((${#wanted[@]} > 0)) || return 0
  apt_get install --reinstall --allow-change-held-packages --allow-downgrades --no-remove "${wanted[@]}"
  # apt drops the hold of a package that it was told to change.
  read -ra held <<<"$(tr '\n' ' ' <"$BACKUP/kubelet/holds")"
  ((${#held[@]} == 0)) || when_unlocked apt-mark hold "${held[@]}"
}

# Another repository's trouble is none of ours.
DNF_OPTIONS=(--assumeyes --disableexcludes=all --disableplugin=versionlock --setopt='*.skip_if_unavailable=1')

has_rpm() { rpm --query "$1" &>/dev/null; }

dnf_install() {
  local name verb
  for name in "${@:2}"; do
    has_rpm "$name" || continue
    verb=install
    ! has_rpm "$name-${1#v}" || verb=reinstall
    # A patch release may be newer than dnf's cache, which lasts for two days.
    quietly dnf "${DNF_OPTIONS[@]}" --refresh "$verb" "$name-${1#v}"
    [[ $(<"$BACKUP/kubelet/holds") == *"$name"* ]] || continue
    dnf versionlock delete "$name" &>/dev/null || true
    quietly dnf versionlock add "$name-${1#v}"
  done
}

list_holds() {
  case $(package_manager) in
  apt) apt-mark showhold kubeadm kubelet kubectl ;;
  dnf) dnf --quiet versionlock list 2>/dev/null || true ;;
  esac
}

# install_packages VERSION NAME... Also where the database has that version, since a restore may have put older files back.
install_packages() {
  case $(package_manager) in
  apt) apt_install "$@" ;;
  dnf) dnf_install "$@" ;;
  esac
}
