# shellcheck shell=bash
# Renews a component's certificates and kubeconfigs with the target kubeadm.
source lib/backups.sh
source lib/issuing.sh
source lib/parallel.sh

# A renewal keeps a certificate's subject alternative names, so the certificate in REISSUE is issued from scratch
# instead.
renew_credential() {
  [[ -n $(files_of "$1") && -e $(ca_path_of "$1").key ]] && ! has_external_issuer "$1" || return 0
  if [[ $1 == "${REISSUE:-}" ]]; then issue_certificates "$1"; else quietly kubeadm certs renew "$1" --config="$STAGING/kubeadm.yaml"; fi
}

renew_component() {
  local credentials
  read -ra credentials <<<"$(credentials_of "$1")"
  record_renewal "$1" in_parallel renew_credential "${credentials[@]}"
}
