# shellcheck shell=bash
# The certificates and kubeconfigs that kubeadm issues for the control plane.

# The names that `kubeadm certs renew` uses for a component's credentials.
credentials_of() {
  case $1 in
  etcd) echo etcd-server etcd-peer etcd-healthcheck-client ;;
  kube-apiserver) echo apiserver apiserver-kubelet-client apiserver-etcd-client front-proxy-client admin.conf super-admin.conf ;;
  kube-controller-manager) echo controller-manager.conf ;;
  kube-scheduler) echo scheduler.conf ;;
  esac
}

# Prints those files of a credential that exist on this node.
files_of() {
  local file files=("$PKI/${1/#etcd-/etcd/}".{crt,key})
  [[ $1 != *.conf ]] || files=("/etc/kubernetes/$1")
  for file in "${files[@]}"; do [[ ! -e $file ]] || echo "$file"; done
}

# The file that holds a credential's certificate, if the node has it.
certificate_file_of() {
  local files
  files=$(files_of "$1")
  echo "${files%%$'\n'*}"
}

# The path, without .crt or .key, of the CA that signs a credential.
ca_path_of() {
  case $1 in
  etcd-* | apiserver-etcd-client) echo "$PKI/etcd/ca" ;;
  front-proxy-client) echo "$PKI/front-proxy-ca" ;;
  *) echo "$PKI/ca" ;;
  esac
}

# kubeadm must not renew a certificate that another CA, such as a company's, has issued.
has_external_issuer() {
  local issuer
  issuer=$(certificate_in "$(certificate_file_of "$1")" 2>/dev/null | openssl x509 -noout -issuer_hash 2>/dev/null) &&
    [[ $issuer != "$(openssl x509 -noout -subject_hash -in "$(ca_path_of "$1").crt")" ]]
}

certificate_in() {
  if [[ $1 == *.conf ]]; then embedded_in "$1" certificate || true; else cat "$1"; fi
}

# Prints, in PEM, the client certificate or key that a kubeconfig embeds.
embedded_in() {
  [[ $(<"$1") =~ client-$2-data:\ *([A-Za-z0-9+/=]+) ]] && base64 --decode <<<"${BASH_REMATCH[1]}"
}
