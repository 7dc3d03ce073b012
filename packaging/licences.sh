#!/usr/bin/env bash
# Prints the licences of the crates that are linked into the program on this system.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo tree --locked --edges normal --prefix none --no-dedupe --format '{p} {l}' | sort -u |
  while read -r crate release licence; do
    [ "$crate" != convscope ] || continue
    printf '\n======== %s %s: %s\n' "$crate" "$release" "$licence"
    find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate-${release#v}" -maxdepth 2 -type f \
      \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -path '*/fonts/*.txt' \) -exec cat {} +
  done
