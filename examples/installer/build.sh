#!/bin/sh
# Builds OUT/vmlinuz and OUT/initrd.img, an in-memory Linux for x86-64, from Debian's packages.
# Beside them go Debian's signed shim and GRUB, for Secure Boot, HTTP boot and virtual media.
# The packages are downloaded and unpacked, never installed, so it needs no root.
#   RELEASE   bookworm (Debian 12, the default) or trixie (Debian 13). Both get Linux 6.12
#   FIRMWARE  more packages of firmware, separated by spaces
#   MIRROR    default: http://deb.debian.org/debian, with its security updates at MIRROR-security
#   CACHE     where downloads are kept; default: ~/.cache/rackhand/installer
set -eu
here=$(dirname "$(readlink -f "$0")")
[ -d "$here/files" ] || { echo "$here/files is missing: copy this script's whole folder, or link to it" >&2; exit 1; }
case $#:${1:-} in 1:[!-]*) ;; *) echo "usage: $0 OUT    (the folder to write to)" >&2; exit 2 ;; esac
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
for need in apt-get dpkg-deb cpio zstd $keyring; do
	[ -e "$need" ] || command -v "$need" >/dev/null || {
		echo "$need is missing. On Debian or Ubuntu: apt-get install cpio zstd debian-archive-keyring" >&2
		exit 1
	}
done
[ "$(uname -m)" = x86_64 ] || { echo "$0 runs Debian's x86-64 programs, so it needs an x86-64 machine" >&2; exit 1; }
release=${RELEASE:-bookworm}
firmware="firmware-linux-free firmware-misc-nonfree firmware-bnx2 firmware-bnx2x firmware-qlogic firmware-netxen
	firmware-realtek intel-microcode amd64-microcode ${FIRMWARE:-}"
case $release in
bookworm) linux=linux-image-6.12-amd64 ;; # its usual 6.1 lacks drivers for current network cards
trixie) linux=linux-image-amd64 firmware="$firmware firmware-intel-misc" ;;
*) echo "RELEASE is $release; use bookworm or trixie" >&2; exit 2 ;;
esac
umask 022
cache=${CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rackhand/installer}
mkdir -p "$1" "$cache/lists/partial" "$cache/archives/partial" "$cache/none"
out=$(cd "$1" && pwd) cache=$(cd "$cache" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
stage=$work/stage root=$work/root

packages="busybox dash kmod udev openssh-server util-linux mount fdisk coreutils zstd xz-utils gzip efibootmgr"
programs="busybox dash kmod udevadm sshd lsblk blkid blockdev blkdiscard wipefs sfdisk partx findmnt setsid flock
	dd head tail od stat sha256sum cksum sync timeout zstd xz gzip efibootmgr"
# For "rackhand rescue". Busybox has chroot and vi, but its mount can't find a file system whose driver isn't loaded yet.
packages="$packages e2fsprogs xfsprogs dosfstools"
programs="$programs mount umount e2fsck dumpe2fs xfs_repair fsck.fat"
# For a secure erase, and for a burn-in.
packages="$packages nvme-cli hdparm memtester"
programs="$programs nvme hdparm memtester"
# For a mirror. Its udev rules are left out, so that no array starts unasked and holds a disk that is to be written.
packages="$packages mdadm" programs="$programs mdadm"

# An apt of our own, which believes that nothing is installed.
mirror=${MIRROR:-http://deb.debian.org/debian}
cat >"$work/sources.list" <<END
deb [signed-by=$keyring] $mirror $release main non-free-firmware
deb [signed-by=$keyring] $mirror-security $release-security main non-free-firmware
END
: >"$work/status"
cat >"$work/apt.conf" <<END
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
#clear Acquire::IndexTargets::deb::DEP-11;
APT { Architecture "amd64"; Install-Recommends "false"; Default-Release ""; Sandbox::User "$(id -un)"; };
Acquire { Languages "none"; Retries "3"; GzipIndexes "false"; };
Dir::Etc { SourceList "$work/sources.list"; SourceParts "$cache/none"; Preferences "$work/status"; PreferencesParts "$cache/none"; };
Dir::State { Lists "$cache/lists"; Status "$work/status"; Extended_States "$work/states"; };
Dir::Cache "$cache";
Dir::Cache { Archives "archives"; PkgCache "packages.bin"; SrcPkgCache ""; };
Debug::NoLocking "true";
END
apt() { tool=apt-$1; shift; "$tool" -c "$work/apt.conf" "$@"; }

echo "Fetching Debian's packages"
apt get -qq update
kernel=$(apt cache depends $linux | awk '$1 == "Depends:" { print $2; exit }')
[ -n "$kernel" ] || { echo "$mirror lists no kernel; can it be reached?" >&2; exit 1; }
version=${kernel#linux-image-}
wanted="$(apt get --simulate install $packages | awk '$1 == "Inst" { print $2 }') $kernel $firmware"
wanted="$wanted shim-signed grub-efi-amd64-signed"
debs=$(cd "$work" && apt get --print-uris download $wanted | awk '{ print $2 }')
(cd "$cache/archives" && apt get -qq download $wanted && apt get -qq autoclean)

echo "Unpacking Linux $version and its tools"
mkdir -p "$stage"
for tree in "$stage" "$root"; do
	mkdir -p "$tree/usr/bin" "$tree/usr/lib" "$tree/usr/lib64"
	ln -s bin "$tree/usr/sbin"
	for dir in bin sbin lib lib64; do ln -s usr/$dir "$tree/$dir"; done
done
for deb in $debs; do
	dpkg-deb --fsys-tarfile "$cache/archives/$deb" | tar -x --no-same-owner --keep-directory-symlink --exclude=./usr/share -C "$stage"
done

# staged runs a program of the packages, with their libraries and not this machine's.
libs=/usr/lib/x86_64-linux-gnu
staged() { "$stage$libs/ld-linux-x86-64.so.2" --library-path "$stage$libs:$stage$libs/systemd" "$@"; }
kmod() { tool=$1; shift; staged --argv0 "$tool" "$stage/bin/kmod" "$@"; }
# take copies the staged files whose paths it reads.
take() { sed "s|^$stage/||; s|^lib/|usr/lib/|" | sort -u | (cd "$stage" && xargs -r cp -L --parents -t "$root"); }

# Since OpenSSH 9.8, sshd hands each connection to programs of its own.
helpers=$(cd "$stage/usr/bin" && find ../lib/openssh -name 'sshd-*')
for program in $programs $helpers ../lib/udev/ata_id ../lib/udev/scsi_id; do
	file=$(realpath "$stage/usr/bin/$program")
	echo "$file"
	staged --list "$file" | awk '$2 == "=>" && $1 !~ /ld-linux/ { print $3 }'
done >"$work/files"
for rules in 50-udev-default 60-block 60-persistent-storage 80-drivers; do echo "lib/udev/rules.d/$rules.rules"; done >>"$work/files"
# No list shows the libraries that are opened at run time. Debian 13's udev loads no driver without libkmod and liblzma.
for library in ld-linux-x86-64.so.2 libgcc_s.so.1 libkmod.so.2 liblzma.so.5; do echo "$stage$libs/$library"; done >>"$work/files"
take <"$work/files"
ln -s "$libs/ld-linux-x86-64.so.2" "$root/lib64/"
ln -s dash "$root/bin/sh"
ln -s kmod "$root/bin/modprobe"
ln -s udevadm "$root/bin/systemd-udevd"
for applet in $(staged "$stage/bin/busybox" --list); do
	[ -e "$root/bin/$applet" ] || ln -s busybox "$root/bin/$applet"
done

modules=$stage/lib/modules/$version
kmod depmod -b "$stage" "$version"
names=$(for entry in $(grep -v '^#' "$here/modules"); do
	case $entry in
	*/) find "$modules/kernel/$entry" -name '*.ko*' -printf '%f\n' | sed 's/\.ko.*//' ;;
	*) echo "$entry" ;;
	esac
done)
kmod modprobe -d "$stage" -S "$version" -C "$cache/none" --show-depends -a $names >"$work/depends"
awk '$1 == "insmod" { print $2 }' "$work/depends" | sort -u >"$work/modules"
{
	cat "$work/modules"
	ls "$modules"/modules.order "$modules"/modules.builtin*
	for name in $(kmod modinfo -F firmware $(cat "$work/modules")); do
		if [ -f "$stage/lib/firmware/$name" ]; then echo "lib/firmware/$name"; fi
	done
} | take
kmod depmod -b "$root" "$version"

cp -R "$here/files/." "$root"
(cd "$root" && mkdir -p dev proc sys run tmp root mnt var/log && ln -s ../run var/run && chmod 1777 tmp && chmod 700 root)
(cd "$root" && find . | sort | cpio --quiet -o -H newc -R 0:0) >"$work/initrd"
zstd -q -T0 -9 "$work/initrd"
# The kernel looks for the next initrd at a multiple of four bytes, and not every loader pads.
truncate -s %4 "$work/initrd.zst"

# The kernel takes the processor's microcode only from an archive that comes first, and is not compressed.
microcode=$work/early/kernel/x86/microcode
mkdir -p "$microcode"
cat "$stage"/lib/firmware/intel-ucode/* >"$microcode/GenuineIntel.bin"
cat "$stage"/lib/firmware/amd-ucode/*.bin >"$microcode/AuthenticAMD.bin"
(cd "$work/early" && find kernel | sort | cpio --quiet -o -H newc -R 0:0) | cat - "$work/initrd.zst" >"$work/initrd.img"
cp "$stage/boot/vmlinuz-$version" "$out/vmlinuz"
mv "$work/initrd.img" "$out/initrd.img"
# rackhand looks for these beside a profile's kernel. The builds of GRUB boot from a CD, from the network and, in an
# image of your own, from a disk.
cp "$stage/usr/lib/shim/shimx64.efi.signed" "$out/shimx64.efi"
for grub in gcdx64.efi grubnetx64.efi grubx64.efi; do
	cp "$stage/usr/lib/grub/x86_64-efi-signed/$grub.signed" "$out/$grub"
done
du -h "$out/vmlinuz" "$out/initrd.img"
