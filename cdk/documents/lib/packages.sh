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

# Where some source lists the minor already, nothing changes. Otherwise only the newest minor's entries move to it: apt
# refuses every command once two entries for one repository name different keys. Each file is backed up first.
use_repository_of() {
  local file line minor newest=0 wanted=${1%.*}
  for file in $(repository_files); do
    while IFS= read -r line || [[ -n $line ]]; do
      [[ ${line%%#*} =~ core:/stable:/v1\.([0-9]+) ]] || continue
      minor=${BASH_REMATCH[1]}
      [[ v1.$minor != "$wanted" || -e $BACKUP/repositories/$wanted ]] || return 0
      [[ v1.$minor == "$wanted" ]] || ((minor < newest)) || newest=$minor
    done <"$file"
  done
  # A try that is cut off between two files goes on with the same minor.
  [[ -e $BACKUP/repositories/$wanted ]] || write_file "$BACKUP/repositories/$wanted" <<<"$newest"
  newest=$(<"$BACKUP/repositories/$wanted")
  for file in $(repository_files); do
    [[ $(<"$file") == *"core:/stable:/v1.$newest"[!0-9]* ]] || continue
    is_as_moved "$file" || install_file "$file" "$BACKUP/repositories/old$file"
    cp --preserve=mode,ownership "$file" "$STATE/repository"
    while IFS= read -r line || [[ -n $line ]]; do
      [[ ! $line =~ ^([^#]*core:/stable:/)v1\.$newest([^0-9].*)?$ ]] || line=${BASH_REMATCH[1]}$wanted${BASH_REMATCH[2]}
      printf '%s\n' "$line"
    done <"$file" >"$STATE/repository"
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

apt_get() { quietly env DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l apt-get --yes -o DPkg::Lock::Timeout=120 -o Dpkg::Options::=--force-confold "$@"; }

apt_install() {
  local name offered wanted=() held
  # An earlier try may have been cut off. Another repository's trouble is none of ours.
  quietly dpkg --configure --pending
  (apt_get update) 2>/dev/null || true
  for name in "${@:2}"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$name" 2>/dev/null) != '' ]] || continue
    [[ $(apt-cache madison "$name") =~ \|\ +(${1#v}-[^ ]+) ]] || die "apt offers no $name ${1#v}. Check the node's Kubernetes repository."
    offered=${BASH_REMATCH[1]}
    wanted+=("$name=$offered")
  done
  ((${#wanted[@]} > 0)) || return 0
  apt_get install --reinstall --allow-change-held-packages --allow-downgrades --no-remove "${wanted[@]}"
  # apt drops the hold of a package that it was told to change.
  read -ra held <<<"$(tr '\n' ' ' <"$BACKUP/kubelet/holds")"
  ((${#held[@]} == 0)) || quietly apt-mark hold "${held[@]}"
}

dnf_install() {
  local name verb
  for name in "${@:2}"; do
    rpm --query "$name" &>/dev/null || continue
    verb=install
    ! rpm --query "$name-${1#v}" &>/dev/null || verb=reinstall
    quietly dnf --assumeyes --disableexcludes=all --disableplugin=versionlock "$verb" "$name-${1#v}"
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
