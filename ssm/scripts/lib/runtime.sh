# shellcheck shell=bash
# Calls the container runtime through the Container Runtime Interface (CRI), as the kubelet does.
source lib/protocol.sh

RUNTIME_SOCKET=${CRI_SOCKET:-unix:///run/containerd/containerd.sock}
RUNTIME_SOCKET=${RUNTIME_SOCKET#unix://}
CRI_ANSWER=$ANSWER.cri

# Protocol buffers and gRPC's framing are written as escapes for printf, since a variable cannot hold a zero byte.
varint() { if (($1 < 128)); then printf '\\x%02x' "$1"; else printf '\\x%02x\\x%02x' $(($1 % 128 + 128)) $(($1 / 128)); fi; }
length_of() { printf '%b' "$1" | wc -c; }
first_field() { printf '\\x0a%s%s' "$(varint "$(length_of "$1")")" "$1"; }

# cri METHOD MESSAGE. Makes a gRPC call with curl, which works with any runtime and needs no crictl. The response is
# left in $CRI_ANSWER.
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

# For an absent image the response is an empty message, so it has only the five bytes of the gRPC frame.
has_image() {
  cri ImageService/ImageStatus "$(first_field "$(first_field "$1")")"
  (($(stat -c %s "$CRI_ANSWER") > 5))
}

pull_image() { (cri ImageService/PullImage "$(first_field "$(first_field "$1")")"); }

# Whether a pull failed for lack of credentials. The runtime has no registry credentials of its own: the kubelet passes
# them with each pull.
wants_credentials() { [[ ${1,,} =~ unauthorized|authorization\ failed|credentials|403\ forbidden ]]; }
