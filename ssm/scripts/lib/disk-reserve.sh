# shellcheck shell=bash
# Reserves disk space before a component stops, so that a rollback works even if the disk has filled since.
source lib/protocol.sh

# Each spare file is large enough for a manifest, a kubeconfig or the watchdog's script.
SPARES=40 SPARE_BYTES=65536

reserves() {
  local folder
  for folder in $(folders_with_reserve); do [[ ! -d $folder ]] || reserve_of "$folder"; done
}

fill_reserves() {
  local reserve last=$((SPARES - 1))
  for reserve in $(reserves); do
    [[ ! -e $reserve/spare-00 || ! -s $reserve/spare-$last ]] || continue
    mkdir -p "$reserve"
    head -c $((SPARES * SPARE_BYTES)) /dev/zero | split --bytes=$SPARE_BYTES --numeric-suffixes - "$reserve/spare-"
  done
  # Some file systems do not support fallocate. A failure is ignored, because the spare files matter more.
  [[ -s $STATE/.replank-reserve/ballast ]] || fallocate --length 64MiB "$STATE/.replank-reserve/ballast" 2>/dev/null || true
}

remove_reserves() {
  local reserve
  for reserve in $(reserves); do rm -rf "$reserve"; done
}
