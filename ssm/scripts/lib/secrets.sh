# shellcheck shell=bash
# Encrypts ("seals") a secret for another node, in RSA blocks, because the secret passes through SSM's logs. Only the
# private key that make-key.sh made on that node can decrypt the blocks.
source lib/protocol.sh

# seal PUBLIC_KEY_FILE. Reads the secret from standard input.
seal() {
  # shellcheck disable=SC2016
  KEY=$1 SHELL=$BASH split --bytes=190 \
    --filter='openssl pkeyutl -encrypt -pubin -inkey "$KEY" -pkeyopt rsa_padding_mode:oaep | base64 --wrap=0 && printf " "'
}

unseal() {
  local block
  for block in $1; do
    base64 --decode <<<"$block" | openssl pkeyutl -decrypt -inkey "$STAGING/sealing.key" -pkeyopt rsa_padding_mode:oaep
  done
}
