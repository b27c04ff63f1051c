# shellcheck shell=bash
# kubeadm's patches. PATCHES is the node's folder of them, and PATCH_FILES has more, each as NAME:BASE64.

write_patches() {
  local file
  for file in $PATCH_FILES; do
    [[ ${file%%:*} =~ ^[a-z-]+zz-replank-[0-9A-Za-z-]+\+[a-z]+\.yaml$ ]] || die "${file%%:*} is not a patch of replank's."
    base64 --decode <<<"${file#*:}" >"$STAGING/patch"
    install_file "$STAGING/patch" "$1/${file%%:*}"
  done
}

# The configuration files that replank writes name the folder "patches", beside them.
copy_patches() {
  local file
  rm -rf "$STAGING/patches"
  mkdir -p "$STAGING/patches"
  for file in "$PATCHES"/*; do [[ ! -f $file ]] || cp "$file" "$STAGING/patches/${file##*/}"; done
}
