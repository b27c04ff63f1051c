# shellcheck shell=bash
# Counts a script's file operations, and kills it in place of the one that the test chose.

# The count is in a file, since operations also happen in subshells and in other programs.
kill_point() {
  local left
  echo "${*//$ROOT/}" >>"$ROOT/../operations"
  read -r left <"$ROOT/../fuse"
  echo $((left - 1)) >"$ROOT/../fuse"
  ((left != 1)) || kill -KILL 0
}

# Whatever writes a file in place can be cut off halfway.
tear() {
  echo torn >"$2"
  kill_point "$1" "$2"
}
