#!/bin/sh
# Builds OUT/tiny.img.zst, a system that boots in seconds, from what "make installer" left in REPOSITORY.
set -eu
repository=$1 out=$2
mkdir -p "$out/tree/boot/grub" "$out/tree/root"
cp "$repository/bin/installer/vmlinuz" "$repository/bin/installer/initrd.img" "$out/tree/boot"
(cd "$(dirname "$0")" && echo init | cpio --quiet -o -H newc -R 0:0) >"$out/tree/boot/init.cpio"
cat >"$out/tree/boot/grub/grub.cfg" <<'END'
linux /boot/vmlinuz root_uuid=$root_uuid console=ttyS0,115200 quiet no_timer_check
initrd /boot/initrd.img /boot/init.cpio
boot
END
export SIGNED="$repository/bin/installer"
"$repository/examples/debian/disk.sh" "$out/tree" $(($(du -sm "$out/tree" | cut -f1) + 30)) "$out/tiny.img"
zstd -q -1 --rm "$out/tiny.img"
