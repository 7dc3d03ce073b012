#!/bin/sh
# Boots Debian's kernel in QEMU, loads the vivid driver (a real V4L2 device that draws colour
# bars) and runs examples/vivid.rs against it. Needs Debian on x86-64, but not root: the packages
# are unpacked under target/vivid, and nothing is installed.
# shellcheck disable=SC2046,SC2086 # Lists of packages and libraries are split into words.
set -eu
cd "$(dirname "$0")/.."
cargo build --example vivid
target=$(realpath "${CARGO_TARGET_DIR:-target}")
work=$target/vivid
host=$work/packages
guest=$work/guest

if [ ! -d "$host" ]; then
    mkdir -p "$work/debs"
    tools="qemu-system-x86 qemu-system-common qemu-system-data seabios v4l-utils busybox-static"
    missing=$(apt-get install --simulate --no-install-recommends $tools | awk '/^Inst/ { print $2 }')
    kernel=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')
    (cd "$work/debs" && apt-get download -q $tools $missing "$kernel")
    for package in "$work"/debs/*.deb; do dpkg -x "$package" "$host.new"; done
    mv "$host.new" "$host"
fi
export LD_LIBRARY_PATH="$host/usr/lib/x86_64-linux-gnu:$host/lib/x86_64-linux-gnu"

rm -rf "$guest"
mkdir -p "$guest/bin" "$guest/dev" "$guest/etc" "$guest/lib" "$guest/lib64" "$guest/proc" "$guest/sys"
busybox=$(find "$host" -type f -path '*bin/busybox')
cp "$busybox" "$host/usr/bin/v4l2-ctl" "$target/debug/examples/vivid" "$guest/bin"
cp $(ldd "$guest/bin/v4l2-ctl" "$guest/bin/vivid" | awk '/=>/ { print $3 }' | sort -u) "$guest/lib"
cp /lib64/ld-linux-x86-64.so.2 "$guest/lib64"
modules="mc videodev rc-core cec v4l2-dv-timings v4l2-tpg videobuf2-common videobuf2-memops \
    videobuf2-v4l2 videobuf2-vmalloc videobuf2-dma-contig vivid"
for module in $modules; do cp "$(find "$host" -name "$module.ko*")" "$guest/lib/$module.ko"; done
echo 'nobody:x:65534:65534::/:/bin/sh' >"$guest/etc/passwd"

cat >"$guest/init" <<EOF
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev && mount -t proc proc /proc && mount -t sysfs sys /sys
load() { for module in $modules; do insmod /lib/\$module.ko; done; }
vivid absent && load && su nobody -c 'vivid denied' && vivid present && echo 'vivid: all passed'
poweroff -f
EOF
chmod +x "$guest/init"
(cd "$guest" && find . | "$busybox" cpio -o -H newc -R 0:0) >"$work/initramfs"

QEMU_MODULE_DIR="$host/usr/lib/x86_64-linux-gnu/qemu" timeout 300 "$host/usr/bin/qemu-system-x86_64" \
    -L "$host/usr/share/qemu" -L "$host/usr/share/seabios" -m 768 -nodefaults -display none \
    -serial stdio -no-reboot -kernel "$host"/boot/vmlinuz-* -initrd "$work/initramfs" \
    -append 'console=ttyS0 loglevel=2 panic=-1' </dev/null | tee "$work/log"
grep -q 'vivid: all passed' "$work/log"
