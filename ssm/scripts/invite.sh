#!/bin/bash
# Creates a 15-minute bootstrap token and, for a control-plane node, a certificate key. Encrypts both for the new node.
source lib/protocol.sh
source lib/kubeadm.sh
source lib/local-api-server.sh

main() {
  local token key='' sealed
  use_local_api_server
  token=$(kubeadm token create --ttl=15m --description="replank run $RUN" --kubeconfig="$ADMIN_CONF")
  if [[ -n $ADDRESS ]]; then
    # kubeadm uploads the CAs to a Secret, encrypted with this key. The Secret is deleted after two hours.
    key=$(openssl rand -hex 32)
    trap 'rm -f "$ADMIN_CONF" "$ADMIN_CONF.yaml"' EXIT
    { echo "certificateKey: '$key'" && cat "$STAGING/images.yaml"; } >"$ADMIN_CONF.yaml"
    quietly kubeadm init phase upload-certs --upload-certs --skip-certificate-key-print --kubeconfig="$ADMIN_CONF" --config="$ADMIN_CONF.yaml"
  fi
  sealed=$(printf '%s %s' "$token" "$key" |
    openssl pkeyutl -encrypt -pubin -inkey <(base64 --decode <<<"$PUBLIC_KEY") -pkeyopt rsa_padding_mode:oaep | base64 --wrap=0)
  printf '{"sealed":"%s","authority":"%s"}' "$sealed" \
    "$(openssl x509 -in "$PKI/ca.crt" -noout -pubkey | openssl pkey -pubin -outform der | sha256sum | cut -c 1-64)"
}
