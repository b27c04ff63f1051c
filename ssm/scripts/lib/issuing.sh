# shellcheck shell=bash
# Having the target kubeadm issue and renew certificates.

# issue NAME... kubeadm issues afresh only into a folder that has none, so it is shown one with just the authorities.
issue() {
  local line name file folder=$STAGING/pki
  rm -rf "$folder"
  mkdir -p "$folder/etcd"
  for file in {,etcd/}ca.{crt,key}; do [[ ! -e $PKI/${file%.*}.crt || ! -e $PKI/${file%.*}.key ]] || ln -s "$PKI/$file" "$folder/$file"; done
  while IFS= read -r line; do
    [[ $line != certificatesDir:* ]] || line="certificatesDir: $folder"
    printf '%s\n' "$line"
  done <"$STAGING/kubeadm.yaml" >"$folder/kubeadm.yaml"
  for name; do
    quietly kubeadm init phase certs "$name" --config="$folder/kubeadm.yaml"
    for file in "${name/#etcd-/etcd/}".{key,crt}; do install_file "$folder/$file" "$PKI/$file"; done
  done
  rm -rf "$folder"
}

# A renewal keeps a certificate's names, so the one in REISSUE is issued afresh.
renew_credential() {
  [[ -n $(files_of "$1") && -e $(authority_of "$1").key ]] && ! is_foreign "$1" || return 0
  if [[ $1 == "${REISSUE:-}" ]]; then issue "$1"; else quietly kubeadm certs renew "$1" --config="$STAGING/kubeadm.yaml"; fi
}

renew() {
  local credentials
  read -ra credentials <<<"$(credentials_of "$1")"
  noting_renewal "$1" side_by_side renew_credential "${credentials[@]}"
}
