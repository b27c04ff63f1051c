# shellcheck shell=bash
# Counts a script's file operations, and kills the script just before the operation that the test chose.

# The count is in a file, since operations also happen in subshells and in other programs.
kill_point() {
  local left
  echo "${*//$ROOT/}" >>"$ROOT/../operations"
  read -r left <"$ROOT/../countdown"
  echo $((left - 1)) >"$ROOT/../countdown"
  ((left != 1)) || kill -KILL 0
}

# A program that writes a file in place can be killed halfway, and leave the file corrupt.
write_halfway() {
  echo torn >"$2"
  kill_point "$1" "$2"
}
