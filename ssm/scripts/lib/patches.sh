# shellcheck shell=bash
# kubeadm's patches. PATCHES is the node's patches folder, and PATCH_FILES lists further patches, each as NAME:BASE64.
source lib/protocol.sh

write_patches() {
  local file
  for file in $PATCH_FILES; do
    [[ ${file%%:*} =~ ^[a-z-]+zz-replank-[0-9A-Za-z-]+\+[a-z]+\.yaml$ ]] || die "${file%%:*} is not the name of a patch that replank generates."
    base64 --decode <<<"${file#*:}" >"$STAGING/patch"
    install_file "$STAGING/patch" "$1/${file%%:*}"
  done
}

# The kubeadm configuration files that replank writes refer to a folder "patches" beside them.
copy_patches() {
  local file
  rm -rf "$STAGING/patches"
  mkdir -p "$STAGING/patches"
  for file in "$PATCHES"/*; do [[ ! -f $file ]] || cp "$file" "$STAGING/patches/${file##*/}"; done
}
