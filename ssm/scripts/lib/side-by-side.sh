# shellcheck shell=bash
# side_by_side FUNCTION ITEM... As many at a time as there are processors. If one fails, so does the operation.
side_by_side() {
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
