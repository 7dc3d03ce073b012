#!/usr/bin/env bash
# Makes target/convscope_VERSION_macos_ARCHITECTURE.zip, which holds convscope.app, of a release
# build or of the PROGRAM given. It is signed as CODESIGN_IDENTITY, or else with no identity.
# shellcheck source=packaging/common.sh
. "$(dirname "$0")/common.sh"

app=$work/convscope.app
contents=$app/Contents
mkdir -p "$contents/MacOS" "$contents/Resources"
cp "$program" "$contents/MacOS/convscope"
cp packaging/macos/convscope.icns "$contents/Resources"
sed "s/@VERSION@/$version/" packaging/macos/Info.plist >"$contents/Info.plist"
{ own_licences && packaging/licences.sh; } >"$contents/Resources/licences.txt"

# macOS grants the camera to a signature, and to a hardened one only with the entitlement.
codesign --force --sign "${CODESIGN_IDENTITY:--}" --options runtime \
  --entitlements packaging/macos/entitlements.plist "$app"
codesign --verify --strict "$app"
ditto -c -k --keepParent "$app" "target/convscope_${version}_macos_$(uname -m).zip"
