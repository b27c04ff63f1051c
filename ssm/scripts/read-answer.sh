#!/bin/bash
# Returns a page of an earlier operation's encrypted answer. Changes nothing.
source lib/protocol.sh
source lib/answering.sh

main() {
  [[ -e $MEMORY/answers/$NAME ]] || die "The answer is no longer kept: the node has rebooted, or an hour has passed."
  print_page "$MEMORY/answers/$NAME" "$OFFSET"
}
