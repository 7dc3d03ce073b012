#!/usr/bin/env bash
# Draws each system's icon from assets/icon/convscope.svg. It needs rsvg-convert and Pillow.
set -euo pipefail
cd "$(dirname "$0")/.."

save_as() {
  python3 -c 'import sys, PIL.Image; PIL.Image.open(sys.stdin.buffer).save(sys.argv[1])' "$1"
}

rsvg-convert --width 256 assets/icon/convscope.svg --output assets/icon/convscope.png
save_as packaging/windows/convscope.ico <assets/icon/convscope.png
# A Mac's icons have a wider margin.
rsvg-convert --width 880 --page-width 1024 --page-height 1024 --left 72 --top 72 assets/icon/convscope.svg |
  save_as packaging/macos/convscope.icns
