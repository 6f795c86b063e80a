#!/bin/sh
# Builds OUT/debian.img.zst: Debian 12 for BIOS and UEFI, with cloud-init, OpenSSH and etcd. It needs root.
#   PACKAGES  more packages, separated by commas
#   MIRROR    default: http://deb.debian.org/debian, with its security updates at MIRROR-security
set -eu
here=$(dirname "$(readlink -f "$0")")
[ -d "$here/files" ] || { echo "$here/files is missing: copy this script's whole folder, or link to it" >&2; exit 1; }
case $#:${1:-} in 1:[!-]*) ;; *) echo "usage: $0 OUT    (the folder to write to)" >&2; exit 2 ;; esac
for need in mmdebstrap zstd; do
	command -v $need >/dev/null || { echo "$need is missing: apt-get install $need" >&2; exit 1; }
done
[ "$(id -u)" = 0 ] || { echo "$0 needs root, to give the image's files their owners" >&2; exit 1; }
umask 022
mkdir -p "$1"
out=$(cd "$1" && pwd)
work=$(mktemp -d "${TMPDIR:-/var/tmp}/rackhand-image.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
trap 'exit 130' INT TERM
chmod 755 "$work"
root=$work/root
mirror=${MIRROR:-http://deb.debian.org/debian}

packages=linux-image-amd64,zstd,systemd-sysv,systemd-resolved,systemd-timesyncd,dbus,udev,netplan.io,iproute2
packages=$packages,cloud-init,cloud-guest-utils,fdisk,e2fsprogs,openssh-server,ca-certificates,etcd-server,etcd-client
mmdebstrap --mode=root --variant=minbase --architectures=amd64 --include="$packages${PACKAGES:+,$PACKAGES}" \
	--customize-hook='chroot "$1" systemctl disable etcd' \
	--customize-hook='chroot "$1" systemctl enable systemd-networkd' \
	bookworm "$root" "deb $mirror bookworm main" "deb $mirror-security bookworm-security main"

cp -R "$here/files/." "$root"
# Each machine must come by these for itself.
rm -rf "$root"/etc/ssh/ssh_host_* "$root"/var/lib/etcd/* "$root/var/lib/dbus/machine-id"
: >"$root/etc/machine-id"
echo debian >"$root/etc/hostname"
ln -sf ../run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"

"$here/disk.sh" "$root" $(($(du -sm "$root" | cut -f1) * 5 / 4 + 128)) "$work/debian.img"
zstd -q -f -T0 -6 "$work/debian.img" -o "$out/debian.img.zst.new"
mv "$out/debian.img.zst.new" "$out/debian.img.zst"
sha256sum "$out/debian.img.zst"
