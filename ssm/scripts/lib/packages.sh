# shellcheck shell=bash
# Upgrades kubeadm, kubelet and kubectl where apt or dnf installed them. Each package keeps its hold or version lock.
source lib/kubelet.sh

package_manager() {
  local kubelet
  kubelet=$(installed_path_of kubelet)
  if dpkg-query --search "$kubelet" &>/dev/null; then echo apt; elif rpm --query --file "$kubelet" &>/dev/null; then echo dnf; fi
}

# pkgs.k8s.io and its mirrors have one repository per minor. Files with other extensions, such as .save, are ignored.
repository_files() {
  local file
  for file in /etc/apt/sources.list{,.d/*.list,.d/*.sources} /etc/yum.repos.d/*.repo; do
    [[ ! -f $file || $(<"$file") != *core:/stable:/v1.* ]] || echo "$file"
  done
}

is_as_replank_wrote() { [[ -e $BACKUP/repositories/new$1 && $(<"$1") == "$(<"$BACKUP/repositories/new$1")" ]]; }

# minor_to_replace v1.N. Prints the minor whose repository entries must be pointed at v1.N: nothing if a source already
# lists v1.N, and 0 if there is no entry at all. Only the newest minor is replaced, because apt refuses every command
# once two entries for one repository name different keys.
minor_to_replace() {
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

# with_minor_replaced FILE MINOR v1.N
with_minor_replaced() {
  local line
  while IFS= read -r line || [[ -n $line ]]; do
    [[ ! $line =~ ^([^#]*core:/stable:/)v1\.$2([^0-9].*)?$ ]] || line=${BASH_REMATCH[1]}$3${BASH_REMATCH[2]}
    printf '%s\n' "$line"
  done <"$1"
}

# Points the repository files at the minor of this version, after backing up each file.
use_repository_of() {
  local file newest wanted=${1%.*}
  newest=$(minor_to_replace "$wanted")
  [[ -n $newest || -e $BACKUP/repositories/$wanted ]] || return 0
  # The minor is saved, so that a retry after an interruption between two files replaces the same minor.
  [[ -e $BACKUP/repositories/$wanted ]] || write_file "$BACKUP/repositories/$wanted" <<<"$newest"
  newest=$(<"$BACKUP/repositories/$wanted")
  for file in $(repository_files); do
    [[ $(<"$file") == *"core:/stable:/v1.$newest"[!0-9]* ]] || continue
    is_as_replank_wrote "$file" || install_file "$file" "$BACKUP/repositories/old$file"
    cp --preserve=mode,ownership "$file" "$STATE/repository"
    with_minor_replaced "$file" "$newest" "$wanted" >"$STATE/repository"
    install_file "$STATE/repository" "$BACKUP/repositories/new$file"
    install_file "$STATE/repository" "$file"
  done
}

# A file that somebody has edited since the upgrade is left alone.
restore_repositories() {
  local file
  for file in $(repository_files); do
    ! is_as_replank_wrote "$file" || install_file "$BACKUP/repositories/old$file" "$file"
  done
  # A retry must choose the minor again, because somebody may add the target's repository meanwhile.
  for file in "$BACKUP"/repositories/v1.*; do rm -f "$file"; done
}

# unattended-upgrades or Patch Manager may hold a lock, for which dpkg, apt-mark and apt-get update do not wait.
retry_while_locked() {
  local output deadline=$((SECONDS + 240))
  until output=$("$@" 2>&1); do
    if [[ ! $output =~ Could\ not\ get\ lock|locked\ by\ another\ process ]] || ((SECONDS > deadline)); then
      die "$1 failed: $(last_lines 15 <<<"$output")"
    fi
    sleep 2
  done
}

apt_get() { DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l retry_while_locked apt-get --yes -o Dpkg::Options::=--force-confold "$@"; }

has_deb() { [[ -n $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) ]]; }

# offered_deb NAME VERSION OPTIONS... Prints the full package version, such as 1.34.1-1.1.
offered_deb() { [[ ! $(apt-cache madison "$1" "${@:3}" 2>/dev/null) =~ \|\ +(${2#v}-[^ ]+) ]] || echo "${BASH_REMATCH[1]}"; }

apt_install() {
  local name offered printed wanted=() held
  # An earlier try may have interrupted dpkg. The update may fail because of an unrelated repository, so its error is
  # ignored.
  retry_while_locked dpkg --configure --pending
  printed=$( (apt_get update) 2>&1) || true
  for name in "${@:2}"; do
    has_deb "$name" || continue
    offered=$(offered_deb "$name" "$1")
    [[ -n $offered ]] || die "apt offers no $name ${1#v}. Check the node's Kubernetes repository. $printed"
    wanted+=("$name=$offered")
  done
  ((${#wanted[@]} > 0)) || return 0
  apt_get install --reinstall --allow-change-held-packages --allow-downgrades --no-remove "${wanted[@]}"
  # apt drops the hold of a package that it was told to change.
  read -ra held <<<"$(tr '\n' ' ' <"$BACKUP/kubelet/holds")"
  ((${#held[@]} == 0)) || retry_while_locked apt-mark hold "${held[@]}"
}

# An unrelated repository that is unavailable must not fail the upgrade.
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

# install_packages VERSION NAME... Installs even if the package database already has this version, because a rollback
# may have put older files back.
install_packages() {
  case $(package_manager) in
  apt) apt_install "$@" ;;
  dnf) dnf_install "$@" ;;
  esac
}
