#!/bin/sh
# Builds OUT/debian.img.zst: Debian for BIOS, UEFI and Secure Boot, with cloud-init, OpenSSH and etcd. It needs root.
#   RELEASE   bookworm (Debian 12, the default) or trixie (Debian 13). Both get Linux 6.12
#   SECTOR    4096 builds OUT/debian-4kn.img.zst instead, for disks with sectors of that size; it boots only by UEFI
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
release=${RELEASE:-bookworm}
case $release in
bookworm) packages=linux-image-6.12-amd64 ;; # its usual 6.1 lacks drivers for current network cards
trixie) packages=linux-image-amd64,firmware-intel-misc ;;
*) echo "RELEASE is $release; use bookworm or trixie" >&2; exit 2 ;;
esac
case ${SECTOR:-512} in
512) name=debian.img.zst ;;
4096) name=debian-4kn.img.zst ;;
*) echo "SECTOR is $SECTOR; use 512 or 4096" >&2; exit 2 ;;
esac
umask 022
mkdir -p "$1"
out=$(cd "$1" && pwd)
work=$(mktemp -d "${TMPDIR:-/var/tmp}/rackhand-image.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
trap 'exit 130' INT TERM
chmod 755 "$work"
root=$work/root
mirror=${MIRROR:-http://deb.debian.org/debian}

packages=$packages,firmware-linux-free,firmware-misc-nonfree,firmware-bnx2,firmware-bnx2x,firmware-qlogic,firmware-netxen
packages=$packages,firmware-realtek,intel-microcode,amd64-microcode
packages=$packages,zstd,systemd-sysv,systemd-resolved,systemd-timesyncd,dbus,udev,netplan.io,iproute2
packages=$packages,cloud-init,cloud-guest-utils,fdisk,e2fsprogs,openssh-server,ca-certificates,etcd-server,etcd-client
packages=$packages,mdadm,efibootmgr # for a mirror
# Left alone, the microcode packages would serve only the processor of the machine that builds the image.
mmdebstrap --mode=root --variant=minbase --architectures=amd64 --include="$packages${PACKAGES:+,$PACKAGES}" \
	--customize-hook='chroot "$1" systemctl disable etcd' \
	--customize-hook='chroot "$1" systemctl enable systemd-networkd' \
	--customize-hook='echo IUCODE_TOOL_SCANCPUS=no >>"$1/etc/default/intel-microcode"' \
	--customize-hook='echo IUCODE_TOOL_INITRAMFS=early >>"$1/etc/default/intel-microcode"' \
	--customize-hook='echo AMD64UCODE_INITRAMFS=early >>"$1/etc/default/amd64-microcode"' \
	--customize-hook='chroot "$1" update-initramfs -u' \
	--extract-hook='cd "$1/.." && APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get download shim-signed grub-efi-amd64-signed' \
	"$release" "$root" "deb $mirror $release main non-free-firmware" \
	"deb $mirror-security $release-security main non-free-firmware"

cp -R "$here/files/." "$root"
# Each machine must come by these for itself.
rm -rf "$root"/etc/ssh/ssh_host_* "$root"/var/lib/etcd/* "$root/var/lib/dbus/machine-id"
: >"$root/etc/machine-id"
echo debian >"$root/etc/hostname"
ln -sf ../run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"

# shim and GRUB are only unpacked. Installed, they would take over a boot menu that this image writes by hand.
export SIGNED="$work/signed"
for deb in "$work"/*.deb; do dpkg-deb -x "$deb" "$SIGNED"; done
cp "$SIGNED/usr/lib/shim/shimx64.efi.signed" "$SIGNED/shimx64.efi"
cp "$SIGNED/usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed" "$SIGNED/grubx64.efi"
"$here/disk.sh" "$root" $(($(du -sm "$root" | cut -f1) * 5 / 4 + 128)) "$work/debian.img"
zstd -q -f -T0 -6 "$work/debian.img" -o "$out/$name.new"
mv "$out/$name.new" "$out/$name"
sha256sum "$out/$name"
