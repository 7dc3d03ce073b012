# shellcheck shell=bash disable=SC2034
# How each packaging script starts. It packs the program that is its argument, or else a release
# build, and works in a folder that is removed afterwards.
set -euo pipefail
umask 022
program=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
if [ -z "$program" ]; then
  cargo build --release --locked --target-dir target
  program=$PWD/target/release/convscope
fi
version=$(cargo pkgid | sed 's/.*[#@]//')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p target

own_licences() { tail -n +1 LICENSE assets/*/CREDITS.md assets/fonts/*-LICENSE.txt; }
