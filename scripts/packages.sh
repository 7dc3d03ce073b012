# shellcheck shell=bash disable=SC2034
# The Debian and Ubuntu packages that convscope needs, for the scripts that source this file.

# To build it, to compute with no GPU, and to read video.
core=(gcc libc6-dev ca-certificates libvulkan1 mesa-vulkan-drivers ffmpeg)
# The window loads these when it opens.
display=(libx11-6 libx11-xcb1 libxcb1 libxcursor1 libxi6 libxkbcommon0 libxkbcommon-x11-0 libwayland-client0)
# The tests compile GLSL kernels.
shader_tools=(glslang-tools spirv-tools)
# The tests read exported PDF and SVG files with these.
figure_tools=(poppler-utils librsvg2-bin)

install_missing() {
  if ! command -v apt-get >/dev/null; then
    echo "Nothing was installed, since this system has no apt-get. docs/installing.md lists what convscope needs." >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query --show --showformat '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}" >&2
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Without it, Mesa prints an error for every device that it opens.
export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-$(mktemp -d)}"
