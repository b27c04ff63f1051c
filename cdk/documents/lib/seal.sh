# shellcheck shell=bash
# The proof that no API server has run since a snapshot. None can start unless a file enters the manifests folder, and
# that changes the folder's time. The seal holds that time, and only replank's changes to other pods carry it forward.
SEAL=$BACKUP/seal

set_seal() { stat -c %y "$MANIFESTS" | write_file "$SEAL"; }
seal_holds() { [[ -e $SEAL && $(<"$SEAL") == "$(stat -c %y "$MANIFESTS")" ]] && is_withheld kube-apiserver; }

# Runs a command that changes the manifests folder. Cut off, it leaves the seal broken, which errs on the safe side.
under_seal() {
  local held=false
  ! seal_holds || held=true
  "$@"
  if $held && is_withheld kube-apiserver; then set_seal; fi
}
