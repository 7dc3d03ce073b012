#!/usr/bin/env bash
# Makes target/convscope_VERSION_windows_ARCHITECTURE.zip, of a release build or of the PROGRAM
# given. It needs 7z and llvm-windres. On Linux, name a Windows target in CARGO_BUILD_TARGET.
# shellcheck source=packaging/common.sh
. "$(dirname "$0")/common.sh"

target=${CARGO_BUILD_TARGET:-$(rustc --print host-tuple)}
folder=$work/convscope
mkdir "$folder"
cp "${program%.exe}.exe" "$folder/convscope.exe"
{ own_licences && packaging/licences.sh; } >"$folder/licences.txt"

llvm-windres --no-preprocess --target "$target" --output "$work/icon.o" packaging/windows/icon.rc
rustc --edition 2024 --target "$target" -O -C strip=symbols -C target-feature=+crt-static \
  -C link-arg="$work/icon.o" packaging/windows/launcher.rs -o "$work/launcher.exe"
cp "$work/launcher.exe" "$folder/convscope-window.exe"

archive=target/convscope_${version}_windows_${target%%-*}.zip
rm -f "$archive"
7z a -bso0 -bsp0 "$archive" "$folder"
