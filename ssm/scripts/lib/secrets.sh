# shellcheck shell=bash
# Secrets that travel through SSM's logs, as blocks that only the key of make-key.sh opens.

# seal PUBLIC_KEY_FILE, from standard input.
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
