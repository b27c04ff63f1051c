# shellcheck shell=bash
# Proves that no API server has run since a snapshot, so that restoring the snapshot loses no write. An API server
# cannot start unless a file enters the manifests folder, which changes the folder's modification time. The proof file
# holds that time, and is updated only when replank changes other pods.
source lib/pods.sh

PROOF=$BACKUP/proof

record_proof() { stat -c %y "$MANIFESTS" | write_file "$PROOF"; }
proof_holds() { [[ -e $PROOF && $(<"$PROOF") == "$(stat -c %y "$MANIFESTS")" ]] && lacks_manifest kube-apiserver; }

# Runs a command that changes the manifests folder, and updates the proof if it was valid. An interruption leaves the
# proof invalid, which is the safe outcome.
keeping_proof() {
  local held=false
  ! proof_holds || held=true
  "$@"
  if $held && lacks_manifest kube-apiserver; then record_proof; fi
}
