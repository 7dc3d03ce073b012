#!/usr/bin/env bash
# Makes target/convscope_VERSION_ARCHITECTURE.deb, of a release build or of the PROGRAM given.
# It needs dpkg-dev. The maintainer is DEBFULLNAME <DEBEMAIL>, or else git's user.
# shellcheck source=packaging/common.sh
. "$(dirname "$0")/common.sh"
: "${DEBFULLNAME:=$(git config user.name)}" "${DEBEMAIL:=$(git config user.email)}"
maintainer="${DEBFULLNAME:?name the maintainer} <${DEBEMAIL:?give the maintainer an address}>"

root=$work/debian/convscope
share=$root/usr/share
doc=$share/doc/convscope

# Writes standard input to a file, and makes its folder.
put() { install -D -m 644 /dev/stdin "$1"; }

install -D -s "$program" "$root/usr/bin/convscope"
put "$share/applications/convscope.desktop" <packaging/linux/convscope.desktop
put "$share/mime/packages/convscope.xml" <packaging/linux/convscope.xml
put "$share/icons/hicolor/scalable/apps/convscope.svg" <assets/icon/convscope.svg
put "$share/icons/hicolor/256x256/apps/convscope.png" <assets/icon/convscope.png
"$program" completions bash | put "$share/bash-completion/completions/convscope"
"$program" completions zsh | put "$share/zsh/vendor-completions/_convscope"
"$program" completions fish | put "$share/fish/vendor_completions.d/convscope.fish"
mkdir -p "$share/man/man1"
"$program" man-pages "$share/man/man1"
gzip -9n "$share"/man/man1/*

{
  own_licences
  printf '\nThe Apache licence is in /usr/share/common-licenses/Apache-2.0.\n'
} | put "$doc/copyright"
packaging/licences.sh | gzip -9n | put "$doc/licences-of-crates.gz"
gzip -9n <<END | put "$doc/changelog.gz"
convscope ($version) unstable; urgency=medium

  * Version $version.

 -- $maintainer  $(date -R)
END

# dpkg-shlibdeps wants a source tree. The display's and the GPU's libraries are loaded at run time.
touch "$work/debian/control"
mkdir "$root/DEBIAN"
linked=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/convscope")
# shellcheck source=scripts/packages.sh
. scripts/packages.sh
put "$root/DEBIAN/control" <<END
Package: convscope
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: $maintainer
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Depends: ${linked#shlibs:Depends=}, libvulkan1, mesa-vulkan-drivers | vulkan-icd$(printf ', %s' "${display[@]}")
Recommends: ffmpeg, libdbus-1-3, xdg-desktop-portal | zenity
Suggests: glslang-tools, spirv-tools
Section: science
Priority: optional
Description: visualizer for convolutions and their feature maps
 See what a convolution does, live, on a picture, a video, a camera or a
 trained network. It has animated lessons, from the sliding window to implicit
 GEMM, and it runs, checks and diagnoses your own GPU kernels.
END
(cd "$root" && find usr -type f -exec md5sum {} +) | put "$root/DEBIAN/md5sums"
dpkg-deb --root-owner-group --build "$root" target
