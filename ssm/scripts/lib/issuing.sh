# shellcheck shell=bash
# Issues certificates with the target kubeadm.
source lib/kubeadm.sh

# issue_certificates NAME... kubeadm does not overwrite a certificate, so it works in a temporary folder that has only
# the CAs.
issue_certificates() {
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
