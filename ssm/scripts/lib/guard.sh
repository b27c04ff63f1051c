# shellcheck shell=bash
# The guard: a systemd timer that, when replank has gone silent, puts back what it left withheld or not running.

GUARD=$STATE/guard
UNITS=/etc/systemd/system
PATIENCE_SECONDS=120
# In memory, so it is gone after a reboot.
BOOTED=/run/replank-guard

anything_withheld() {
  local component
  for component in "${ALL_COMPONENTS[@]}"; do
    if [[ -e $BACKUP/manifests/$component.yaml ]] && is_withheld "$component"; then return 0; fi
  done
  return 1
}

# The timer runs a copy of this operation's functions, so it needs nothing from outside the node.
arm_guard() {
  mkdir -p "$GUARD"
  touch "$GUARD/heard-from-$RUN" "$BOOTED"
  {
    echo 'set -euo pipefail; shopt -s nullglob; umask 077'
    declare -p PATH TMPDIR STATE MEMORY GUARD UNITS PATIENCE_SECONDS BOOTED PROOF MANIFESTS NODE_NAME FORMER_NODE_NAME POD_LOGS KUBELET_ROOT ALL_COMPONENTS RUN BACKUP PKI KNOWN
    declare -f
    echo take_over_if_abandoned
  } | write_file "$GUARD/guard.sh"
  ! systemctl --quiet is-active replank-guard.timer || return 0
  printf '%s\n' '[Unit]' 'Description=Put back manifests that replank has withheld and abandoned' \
    '[Service]' 'Type=oneshot' "ExecStart=/bin/bash $GUARD/guard.sh" >"$UNITS/replank-guard.service"
  printf '%s\n' '[Timer]' 'OnActiveSec=10' 'OnUnitInactiveSec=10' 'AccuracySec=1' \
    '[Install]' 'WantedBy=timers.target' >"$UNITS/replank-guard.timer"
  chmod 644 "$UNITS"/replank-guard.{service,timer}
  quietly systemctl enable --now replank-guard.timer
}

disarm_guard() {
  [[ -e $UNITS/replank-guard.timer ]] || return 0
  quietly systemctl disable --now --no-reload replank-guard.timer
  rm -rf "$UNITS"/replank-guard.{service,timer} "$GUARD"
}

# Such an etcd has kept its minor, and the old API server could not talk to it.
has_gained_tls() {
  [[ -e $BACKUP/manifests/etcd.yaml ]] && ! is_withheld etcd &&
    [[ $(<"$BACKUP/manifests/etcd.yaml") != *listen-client-urls=https* && $(<"$MANIFESTS/etcd.yaml") == *listen-client-urls=https* ]]
}

take_over_if_abandoned() {
  local component down='' BACK=true
  lock "$STATE/lock"
  [[ -e $GUARD/heard-from-$RUN ]] || return 0
  # Just after a reboot nothing runs yet, which says nothing about its manifest. The wait begins again.
  [[ -e $BOOTED ]] || touch "$GUARD/heard-from-$RUN" "$BOOTED"
  (($(date +%s) - $(stat -c %Y "$GUARD/heard-from-$RUN") > PATIENCE_SECONDS)) || return 0
  for component in "${ALL_COMPONENTS[@]}"; do
    [[ -e $BACKUP/manifests/$component.yaml && -z $(hosted_pid_of "$component") ]] || continue
    if lacks_data "$component" || ! is_untouched "$component"; then continue; fi
    # What runs stays: a new etcd may have raised the cluster's version, and then the old one cannot start. The
    # exception is a controller, which must not be newer than its API server.
    if is_withheld "$component" || [[ -z $(pid_of "$component") || $down == *kube-apiserver* ]]; then down+=" $component"; fi
  done
  if [[ $down == ' kube-apiserver'* ]] && has_gained_tls && is_untouched etcd; then down=" etcd$down"; fi
  [[ -z $down ]] || release_ballast
  [[ -z $down ]] || write_file "$STATE/fence" <<<"$(($(current_fence) + 1))"
  for component in $down; do
    echo "Run $RUN has gone silent. Putting back $component from $BACKUP."
    restore "$component"
  done
  disarm_guard
}
