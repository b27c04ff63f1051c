# shellcheck shell=bash
# The proof that no API server has run since a snapshot. None can start unless a file enters the manifests folder, and
# that changes the folder's time. The proof is that time, and only replank's changes to other pods carry it forward.
PROOF=$BACKUP/proof

note_proof() { stat -c %y "$MANIFESTS" | write_file "$PROOF"; }
proof_holds() { [[ -e $PROOF && $(<"$PROOF") == "$(stat -c %y "$MANIFESTS")" ]] && is_withheld kube-apiserver; }

# Runs a command that changes the manifests folder. Cut off, it leaves the proof broken, which errs on the safe side.
keeping_proof() {
  local held=false
  ! proof_holds || held=true
  "$@"
  if $held && is_withheld kube-apiserver; then note_proof; fi
}
