# shellcheck shell=bash
# SSM logs a command's parameters and output, and manifests, kubeadm's configuration and error messages may hold
# passwords. This library encrypts them with an ECDH secret, derived from CALLER_KEY and this node's key.
# cdk/documents.ts adds it to every document.
source lib/protocol.sh

NODE_KEY=$MEMORY/node.key
# A page of this size, in base64, fits the 24,000 characters of output that SSM returns. read-answer.sh returns the
# later pages.
PAGE_BYTES=17400

# The node's key lasts until the next reboot. If two operations generate a key at once, both use the first key.
public_key() {
  type -P openssl >/dev/null || die "The node lacks openssl, which replank's scripts need."
  if [[ ! -e $NODE_KEY ]]; then
    openssl ecparam -name prime256v1 -genkey -noout -out "$ANSWER.key"
    ln "$ANSWER.key" "$NODE_KEY" 2>/dev/null || true
  fi
  openssl pkey -in "$NODE_KEY" -pubout -outform der | base64 --wrap=0
}

cipher() {
  local secret
  printf '%s\n' '-----BEGIN PUBLIC KEY-----' "${CALLER_KEY:0:64}" "${CALLER_KEY:64}" '-----END PUBLIC KEY-----' >"$ANSWER.caller"
  secret=$(openssl pkeyutl -derive -inkey "$NODE_KEY" -peerkey "$ANSWER.caller" | base64 --wrap=0) || return 1
  openssl enc -aes-256-cbc -md sha256 -pass fd:3 "$@" 3<<<"$secret" 2>/dev/null
}

# An encrypted parameter has the form encrypted:NODE_PUBLIC_KEY:CIPHERTEXT. Exit status 76 tells the caller to encrypt
# the parameter again, for the node's current key.
decrypt_parameters() {
  local name key text
  for name in $ENCRYPTED; do
    [[ ${!name} == encrypted:* ]] || continue
    IFS=: read -r _ key text <<<"${!name}"
    [[ $key == "$(public_key)" ]] || exit 76
    text=$(base64 --decode <<<"$text" | cipher -d)
    printf -v "$name" %s "$text"
  done
}

# print_page FILE OFFSET
print_page() {
  local key text
  key=$(public_key)
  text=$(head -c $(($2 + PAGE_BYTES)) "$1" | tail -c +$(($2 + 1)) | cipher | base64 --wrap=0)
  echo "encrypted:$key:$text:$CALLER_KEY:${1##*/}:$(stat -c %s "$1")"
}

# An encrypted answer is kept for an hour, because another Lambda invocation, which has a different key, may need to
# read it.
answer_encrypted() {
  local file
  touch --date='1 hour ago' "$ANSWER.oldest"
  for file in "$MEMORY"/answers/*; do [[ ! $file -ot $ANSWER.oldest ]] || rm -f "$file"; done
  mv -fT "$1" "$ANSWER"
  print_page "$ANSWER" 0
}

# Runs the operation and prints its answer. Without a CALLER_KEY, as when a person sends the document, nothing is
# encrypted.
answer() {
  local status
  mkdir -p "$MEMORY/answers"
  trap 'rm -f "$ANSWER".*' EXIT
  set +e
  (
    set -e
    decrypt_parameters
    "$1"
  ) >"$ANSWER.out" 2>"$ANSWER.err"
  status=$?
  set -e
  if [[ -z $CALLER_KEY ]] || ((status == 75 || status == 76)); then
    cat "$ANSWER.out"
    cat "$ANSWER.err" >&2
  elif ((status != 0)); then
    answer_encrypted "$ANSWER.err"
    echo "The error is encrypted, since it may quote a password. The command 'replank status' shows it." >&2
  elif [[ -n $CONFIDENTIAL || $(<"$ANSWER.out") =~ \"log\":\"[^\"] ]]; then
    answer_encrypted "$ANSWER.out"
  else
    cat "$ANSWER.out"
  fi
  exit "$status"
}
