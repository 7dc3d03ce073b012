#!/usr/bin/env bash
# Makes target/convscope-VERSION-TAGS.whl with maturin, which is given any arguments. Unlike the
# wheel that pip builds, it is tagged for other machines, and has the licences of the crates.
set -euo pipefail
cd "$(dirname "$0")/.."

# pyproject.toml takes every such file for a licence.
credits=assets/crates/CREDITS.md
trap 'rm -rf "$(dirname "$credits")"' EXIT
mkdir -p "$(dirname "$credits")"
packaging/licences.sh >"$credits"
maturin build --release --out target "$@"
