# shellcheck shell=bash
# Arms the watchdog, and defines what the watchdog does when a run has gone silent.
source lib/manifests.sh
source lib/watchdog.sh

# The timer runs a copy of this operation's functions, so the watchdog needs nothing from outside the node.
arm_watchdog() {
  mkdir -p "$GUARD"
  touch "$GUARD/heard-from-$RUN" "$BOOTED"
  {
    echo 'set -euo pipefail; shopt -s nullglob; umask 077'
    declare -p PATH TMPDIR STATE MEMORY GUARD UNITS PATIENCE_SECONDS BOOTED PROOF MANIFESTS NODE_NAME FORMER_NODE_NAME POD_LOGS KUBELET_ROOT ALL_COMPONENTS RUN BACKUP PKI KNOWN
    declare -f
    echo restore_if_run_is_silent
  } | write_file "$GUARD/guard.sh"
  ! systemctl --quiet is-active replank-guard.timer || return 0
  printf '%s\n' '[Unit]' 'Description=Put back manifests that replank has withheld and abandoned' \
    '[Service]' 'Type=oneshot' "ExecStart=/bin/bash $GUARD/guard.sh" >"$UNITS/replank-guard.service"
  printf '%s\n' '[Timer]' 'OnActiveSec=10' 'OnUnitInactiveSec=10' 'AccuracySec=1' \
    '[Install]' 'WantedBy=timers.target' >"$UNITS/replank-guard.timer"
  chmod 644 "$UNITS"/replank-guard.{service,timer}
  quietly systemctl enable --now replank-guard.timer
}

# An etcd that the run has moved to TLS has kept its minor version, so it can be rolled back. It must be, because the
# old API server cannot connect to it.
has_gained_tls() {
  [[ -e $BACKUP/manifests/etcd.yaml ]] && ! lacks_manifest etcd &&
    [[ $(<"$BACKUP/manifests/etcd.yaml") != *listen-client-urls=https* && $(<"$MANIFESTS/etcd.yaml") == *listen-client-urls=https* ]]
}

restore_if_run_is_silent() {
  local component down='' BACK=true
  lock "$STATE/lock"
  [[ -e $GUARD/heard-from-$RUN ]] || return 0
  # Just after a reboot no component runs yet, even with a good manifest, so the timeout starts again.
  [[ -e $BOOTED ]] || touch "$GUARD/heard-from-$RUN" "$BOOTED"
  (($(date +%s) - $(stat -c %Y "$GUARD/heard-from-$RUN") > PATIENCE_SECONDS)) || return 0
  for component in "${ALL_COMPONENTS[@]}"; do
    [[ -e $BACKUP/manifests/$component.yaml && -z $(self_hosted_pid_of "$component") ]] || continue
    if is_etcd_data_missing "$component" || ! is_untouched "$component"; then continue; fi
    # A running component is left alone: a new etcd may have raised the cluster version, and then the old etcd cannot
    # start. The exceptions are the controller manager and the scheduler, which must not be newer than their API server.
    if lacks_manifest "$component" || [[ -z $(pid_of "$component") || $down == *kube-apiserver* ]]; then down+=" $component"; fi
  done
  if [[ $down == ' kube-apiserver'* ]] && has_gained_tls && is_untouched etcd; then down=" etcd$down"; fi
  [[ -z $down ]] || release_ballast
  [[ -z $down ]] || write_file "$STATE/fence" <<<"$(($(current_fence) + 1))"
  for component in $down; do
    echo "Run $RUN has gone silent. Putting back $component from $BACKUP."
    restore_component "$component"
  done
  disarm_watchdog
}
