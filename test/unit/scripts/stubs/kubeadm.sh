# shellcheck shell=bash
# A stub of the target release's kubeadm, which works on the node's files.
set -eu
source "${BASH_SOURCE%/*}/kill-point.sh"

rewrite() {
  write_halfway kubeadm "$1"
  echo "$2" >"$1"
}

case $* in
'version --output=short') echo "$VERSION" ;;
'config images list '*) echo "registry.test/kube-apiserver:$VERSION" ;;
'config images pull '*) kill_point kubeadm pull ;;
'init phase control-plane all '*)
  for name in kube-apiserver kube-controller-manager kube-scheduler; do
    rewrite "$KUBEADM_INIT_DRYRUN_DIR/$name.yaml" " image: $name:new"
  done
  ;;
'init phase etcd local '*) rewrite "$KUBEADM_INIT_DRYRUN_DIR/etcd.yaml" ' image: etcd:new' ;;
'certs renew '*.conf\ *) rewrite "$ROOT/etc/kubernetes/$3" renewed ;;
'certs renew '*) for file in "$ROOT/etc/kubernetes/pki/${3/#etcd-/etcd/}".{key,crt}; do rewrite "$file" renewed; done ;;
'init phase certs apiserver '*)
  while read -r key folder; do [[ $key != certificatesDir: ]] || break; done <"${5#--config=}"
  for file in "$folder"/apiserver.{key,crt}; do rewrite "$file" reissued; done
  ;;
'upgrade node '*)
  for name in config.yaml instance-config.yaml kubeadm-flags.env; do rewrite "$ROOT/var/lib/kubelet/$name" new; done
  ;;
*) echo "No stub for kubeadm $*" >&2 && exit 1 ;;
esac
