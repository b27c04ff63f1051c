# shellcheck shell=bash
# in_parallel FUNCTION ITEM... Calls the function for each item, with one call per processor at a time. If any call
# fails, the operation fails.
in_parallel() {
  local item pids=() ended=0 status=0 most
  most=$(nproc)
  for item in "${@:2}"; do
    "$1" "$item" &
    pids+=($!)
    ((${#pids[@]} - ended < most)) || wait "${pids[ended++]}" || status=1
  done
  while ((ended < ${#pids[@]})); do wait "${pids[ended++]}" || status=1; done
  ((status == 0)) || exit 1
}
