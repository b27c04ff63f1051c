# shellcheck shell=bash
# The container runtime, through the interface that the kubelet uses.

RUNTIME_SOCKET=${CRI_SOCKET:-unix:///run/containerd/containerd.sock}
RUNTIME_SOCKET=${RUNTIME_SOCKET#unix://}
CRI_ANSWER=$MEMORY/cri-$RUN

# Protocol buffers and gRPC's framing are written as escapes for printf, since a variable cannot hold a zero byte.
varint() { if (($1 < 128)); then printf '\\x%02x' "$1"; else printf '\\x%02x\\x%02x' $(($1 % 128 + 128)) $(($1 / 128)); fi; }
length_of() { printf '%b' "$1" | wc -c; }
first_field() { printf '\\x0a%s%s' "$(varint "$(length_of "$1")")" "$1"; }

# cri METHOD MESSAGE. Any runtime answers this way, and no node needs crictl. The answer is left in $CRI_ANSWER.
cri() {
  local size headers
  size=$(length_of "$2")
  : >"$CRI_ANSWER"
  headers=$(printf '%b' "$(printf '\\x00\\x00\\x00\\x%02x\\x%02x' $((size / 256)) $((size % 256)))$2" |
    curl --silent --show-error --http2-prior-knowledge --noproxy '*' --unix-socket "$RUNTIME_SOCKET" --max-time 240 \
      --header 'content-type: application/grpc' --header 'te: trailers' --data-binary @- \
      --dump-header - --output "$CRI_ANSWER" "http://localhost/runtime.v1.$1" 2>&1) ||
    die "The container runtime does not answer at $RUNTIME_SOCKET: $headers"
  [[ ! $headers =~ grpc-message:\ ([[:print:]]+) ]] || die "${BASH_REMATCH[1]}"
}

# The answer for an image that is absent is an empty message in its frame of five bytes.
has_image() {
  cri ImageService/ImageStatus "$(first_field "$(first_field "$1")")"
  (($(stat -c %s "$CRI_ANSWER") > 5))
}

pull_image() { (cri ImageService/PullImage "$(first_field "$(first_field "$1")")"); }

# The runtime has no credentials of its own. The kubelet hands it some with each pull, if it has them.
wants_credentials() { [[ ${1,,} =~ unauthorized|authorization\ failed|credentials|403\ forbidden ]]; }
