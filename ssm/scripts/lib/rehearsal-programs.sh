# shellcheck shell=bash
# Starts components inside a rehearsal's sandbox. Each word of WORDS is "COMPONENT FIELD VALUE", where the field is
# image, volume, environment, argument or workload.
source lib/parallel.sh
source lib/rehearsal-unit.sh
source lib/runtime.sh
source lib/settings.sh

COPY_API=https://127.0.0.1:6443

root_of() { echo "$SANDBOX/$1/root"; }

# path_in COMPONENT PATH. Prints where a path of the component is for this script, which would follow a link to the node.
path_in() {
  local root part link rest=$2 resolved='' links=0
  root=$(root_of "$1")
  while [[ -n $rest ]]; do
    part=${rest%%/*} rest=${rest:${#part}+1}
    if [[ $part == .. ]]; then
      resolved=${resolved%/*}
    elif [[ -L $root$resolved/$part ]] && ((links++ < 40)); then
      link=$(readlink "$root$resolved/$part") rest=$link/$rest
      [[ $link != /* ]] || resolved=''
    elif [[ -n ${part#.} ]]; then
      resolved+=/$part
    fi
  done
  echo "$root$resolved"
}

# overlay FOLDER TARGET. Writes to the target stay in the sandbox, and a socket in the folder cannot be reached through it.
overlay() {
  local layer
  layer=$(mktemp --directory "$SANDBOX/layer-XXXXXX")
  mkdir -p "$layer"/{upper,work} "$2"
  mount -t overlay overlay -o "lowerdir=$1,upperdir=$layer/upper,workdir=$layer/work" "$2"
}

# provide PATH_ON_NODE TARGET. For a missing path, the kubelet would create an empty one or the plan has a finding.
provide() {
  if [[ -d $1 ]]; then
    overlay "$1" "$2"
  elif [[ -f $1 ]]; then
    mkdir -p "${2%/*}"
    # A larger file is a log.
    head -c 16M "$1" >"$2"
  fi
}

# An overlay leaves out whatever is mounted below its folder, so those mounts are added one by one.
mount_volume() {
  local path below
  path=$(realpath --canonicalize-missing "$1")
  provide "$path" "$2"
  while IFS= read -r below; do
    [[ $below != "$path"/* || $below == "$SANDBOX"* ]] || provide "$below" "$2${below#"$path"}" 2>/dev/null || true
  done <"$SANDBOX/mounts"
}

prepare_root() {
  local root device source target image=$SANDBOX/$1/image-$RANDOM$RANDOM ctr=(ctr --address "$RUNTIME_SOCKET" --namespace k8s.io images)
  root=$(root_of "$1")
  mkdir "$image"
  quietly "${ctr[@]}" mount "$(tr -d '\0' <"$SANDBOX/$1/image")" "$image"
  overlay "$image" "$root"
  # The overlay keeps the image's files, so containerd need hold nothing for the sandbox from here on.
  quietly "${ctr[@]}" unmount --rm "$image"
  mkdir -p "$root"/{dev,etc,tmp,rehearsal}
  for device in null urandom; do : >"$root/dev/$device" && mount --bind "/dev/$device" "$root/dev/$device"; done
  while IFS= read -r -d '' source && IFS= read -r -d '' target; do
    mount_volume "$source" "$(path_in "$1" "$target")"
  done <"$SANDBOX/$1/volume"
  # kubeadm gives every API server's certificate the name "kubernetes".
  echo '127.0.0.1 localhost kubernetes' >"$(path_in "$1" /etc/hosts)"
}

prepare_sandbox() {
  local word component field
  # Where systemd cannot create the namespaces, it starts the unit all the same.
  [[ ! /proc/self/ns/net -ef /proc/1/ns/net && ! -w /etc ]] || die "systemd did not isolate the rehearsal from the node."
  mount -t tmpfs -o "size=$MOST_BYTES,mode=700" replank-rehearsal "$SANDBOX"
  export TMPDIR=$SANDBOX
  findmnt --raw --noheadings --output TARGET | sort --unique >"$SANDBOX/mounts"
  while IFS= read -r -d '' word; do
    component=${word%% *} word=${word#* } field=${word%% *}
    [[ -d $SANDBOX/$component ]] || { mkdir "$SANDBOX/$component" && touch "$SANDBOX/$component"/{volume,environment,workload}; }
    printf '%s\0' "${word#* }" >>"$SANDBOX/$component/$field"
  done < <(base64 --decode <<<"$WORDS")
  in_parallel prepare_root etcd kube-apiserver kube-controller-manager kube-scheduler
  READY_SECONDS=60 ENCRYPTION_KEYS=''
}

# in_root COMPONENT [VARIABLE=VALUE...] -- COMMAND... The command cannot mount, enter a namespace or change the kernel.
in_root() {
  local root variables=()
  root=$(root_of "$1")
  while shift && [[ $1 != -- ]]; do variables+=("$1"); done
  # Go collects garbage less often while there is room, which makes a start quicker.
  variables+=("GOMAXPROCS=$GOMAXPROCS" GOGC=300 "GOMEMLIMIT=$((MOST_BYTES / 3))")
  setpriv --bounding-set=-sys_admin,-net_admin,-sys_ptrace,-sys_module,-sys_time,-sys_boot,-sys_rawio,-mknod,-kill,-dac_read_search \
    env --ignore-environment "PATH=$PATH" "${variables[@]}" chroot "$root" "${@:2}"
}

argument_of() { flag_in "$SANDBOX/$1/argument" "${@:2}"; }

start() {
  local variables words
  mapfile -d '' variables <"$SANDBOX/$1/environment"
  mapfile -d '' words <"$SANDBOX/$1/argument"
  : >"$SANDBOX/$1/log"
  (
    in_root "$1" "${variables[@]}" -- "${words[@]}" && status=0 || status=$?
    echo "$status" >"$SANDBOX/$1/status"
  ) >>"$SANDBOX/$1/log" 2>&1 &
}

# An error may quote the whole file or object that is at fault, and that may be a key or a Secret.
without_quoted_data() {
  local key text=$1 file=''
  for key in $ENCRYPTION_KEYS; do text=${text//"$key"/<masked>}; done
  [[ ! $text =~ Invalid\ value:\ [A-Za-z0-9.\&]*[[{].* ]] || text="${text:0:${#text}-${#BASH_REMATCH[0]}}Invalid value: <masked>: ${text##*[]\}]: }"
  [[ ! $text =~ :\ from\ file\ /[A-Za-z0-9_./-]+ ]] || file=${BASH_REMATCH[0]}
  [[ ! $text =~ \ is\ missing\ in\ \'.* ]] || text="${text:0:${#text}-${#BASH_REMATCH[0]}} is missing$file"
  json_string "${text:0:500}"
}

# Prints the line of a component's log that says best why the component is not ready.
cause_in() {
  local line previous='' fatal='' error=''
  while IFS= read -r line; do
    if is_fatal_line "$line" || [[ $line =~ ^(flag|invalid)\  ]]; then
      fatal=$line
    elif [[ $line == E[01][0-9][0-3][0-9]\ * || $line == *'"level":"error"'* || $line == chroot:* ]]; then
      error=$line
    fi
    # klog puts an error of several lines below its own line.
    [[ $previous != *'=<' || $previous != "$fatal" ]] || fatal+=$line
    previous=$line
  done < <(tail -n 3000 "$SANDBOX/$1/log")
  while [[ -e $SANDBOX/$1/checks ]] && IFS= read -r line; do
    [[ $line != '[-]'* ]] || error="/readyz says $line"
  done < <(cat "$SANDBOX/$1/checks" 2>/dev/null)
  line=${fatal:-${error:-$previous}}
  [[ ! $line =~ ^[EFIW][0-9]{4}\ [^]]*\]\ (.*) ]] || line=${BASH_REMATCH[1]}
  without_quoted_data "$line"
}

# await COMPONENT TEST. If the component exits or the time runs out first, this reports that and fails.
await() {
  local state=stalled deadline=$((SECONDS + READY_SECONDS))
  until [[ -s $SANDBOX/$1/status ]] || ((SECONDS > deadline)); do
    ! "$2" || return 0
    sleep 0.2
  done
  case $(cat "$SANDBOX/$1/status" 2>/dev/null) in
  '') ;;
  12[5-7]) state=not-run ;;
  137) state=killed ;;
  *) state=exited ;;
  esac
  report '{"fact":"component","component":"%s","state":"%s","error":%s}' "$1" "$state" "$(cause_in "$1")"
  return 1
}

expect_ready() { await "$@" && report '{"fact":"component","component":"%s","state":"ready","error":""}' "$1"; }

# Adds a token with every right to the sandbox's copy of the token file. A KMS plugin is out of reach, so an
# EncryptionConfiguration that names one is replaced by one that decrypts nothing.
prepare_api_server() {
  local file text uses_kms=false
  TOKEN=$(openssl rand -hex 16)
  : >"$(path_in kube-apiserver /rehearsal/tokens.csv)"
  file=$(path_in kube-apiserver "$(argument_of kube-apiserver token-auth-file)")
  [[ ! -f $file ]] || printf '\n%s\n' "$TOKEN,replank,replank,system:masters" >>"$file"
  file=$(path_in kube-apiserver "$(argument_of kube-apiserver encryption-provider-config)")
  [[ -f $file ]] || return 0
  text=$(cut --delimiter='#' --fields=1 "$file")
  [[ ! $text =~ [[:space:]{,]\"?kms\"?: ]] || uses_kms=true
  while [[ $text =~ secret\"?:\ *[\"\']?([A-Za-z0-9+/=]{8,})(.*) ]]; do ENCRYPTION_KEYS+=" ${BASH_REMATCH[1]}" text=${BASH_REMATCH[2]}; done
  report '{"fact":"encryption","digest":"%s","usesKms":%s}' "$(digest_of "$file")" "$uses_kms"
  [[ $uses_kms == false ]] || echo '{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
    "resources": [{"resources": ["*.*"], "providers": [{"identity": {}}]}]}' >"$file"
}

api() { curl --silent --insecure --noproxy '*' --globoff --http1.1 --header "Authorization: Bearer $TOKEN" "$@"; }
