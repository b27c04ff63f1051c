# shellcheck shell=bash
# The target kubeadm and kubectl. They get an empty environment, or its proxy settings would end up in manifests.

kubeadm() {
  (umask 022 && env -i PATH="$PATH" KUBEADM_INIT_DRYRUN_DIR="$STAGING/manifests" "$STAGING/bin/kubeadm" "$@")
}

kubectl() {
  env -i "$STAGING/bin/kubectl" --kubeconfig=/etc/kubernetes/admin.conf --cache-dir="$STAGING/cache" \
    --request-timeout=20s "$@"
}

# Runs `kubeadm upgrade apply` with only one or two of its phases. A single phase cannot be told a version.
apply_phases() {
  local phase skipped=preflight,control-plane,kubelet-config,post-upgrade
  for phase in upload-config bootstrap-token addon/coredns addon/kube-proxy; do
    [[ " $* " == *" $phase "* ]] || skipped+=,$phase
  done
  quietly kubeadm upgrade apply "$VERSION" --yes --skip-phases="$skipped"
}
