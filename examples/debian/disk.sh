#!/bin/sh
# Makes a GPT disk image that boots under BIOS and UEFI, from a folder with /boot/grub/grub.cfg in it.
# It mounts nothing. The root file system is labelled "root", and comes last so that it can grow.
# SECTOR=4096 lays it out for a disk with sectors of that size, which no BIOS boots from.
# SIGNED names a folder with Debian's signed shimx64.efi and grubx64.efi, with which it boots under Secure Boot too.
set -eu
[ $# = 3 ] || { echo "usage: $0 FOLDER ROOT_MIB IMAGE" >&2; exit 2; }
tree=$1 root_mib=$2 image=$3 sector=${SECTOR:-512}
PATH=$PATH:/usr/sbin:/sbin
grub=/usr/lib/grub
for need in grub-mkimage mformat mke2fs fdisk $grub/i386-pc/boot.img $grub/x86_64-efi/kernel.img; do
	[ -e "$need" ] || command -v "$need" >/dev/null || {
		echo "$need is missing: apt-get install grub-common grub-pc-bin grub-efi-amd64-bin mtools e2fsprogs fdisk" >&2
		exit 1
	}
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# In MiB: the table, GRUB for BIOS at 1, the EFI partition at 2, then the root, and the backup table.
esp_mib=$((34 * sector / 512)) # FAT32 needs 65,525 clusters
root_at=$((2 + esp_mib))
# rackhand puts an image on a mirror only if its root partition has this name. The initramfs must start the array.
root_name=root
[ ! -e "$tree/usr/share/initramfs-tools/hooks/mdadm" ] || root_name=mirrorable-root
rm -f "$image"
truncate -s $((root_at + root_mib + 1))M "$image"
cat >"$work/table" <<END
label: gpt
start=1MiB, size=1MiB, type=21686148-6449-6E6F-744E-656564454649, name=bios
start=2MiB, size=${esp_mib}MiB, type=uefi, name=efi
start=${root_at}MiB, size=${root_mib}MiB, type=linux, name=$root_name
END
# Before util-linux 2.41, only fdisk can be told a file's sector size. It exits with 0 whatever happens.
printf 'I\n%s\nw\n' "$work/table" | LC_ALL=C fdisk --sector-size "$sector" "$image" >"$work/log" 2>&1
grep -q 'Script successfully applied' "$work/log" || { cat "$work/log" >&2; exit 1; }
uuid=$(cat /proc/sys/kernel/random/uuid)
mke2fs -q -F -t ext4 -b 4096 -L root -U "$uuid" -d "$tree" -E offset=$((root_at << 20)) "$image" "${root_mib}M"

# By UUID, since another disk may hold an older system with the same label.
printf '%s\n' "set root_uuid=$uuid" 'export root_uuid' "search --no-floppy --fs-uuid --set=root $uuid" \
	'set prefix=($root)/boot/grub' >"$work/early.cfg"
mkimage() { grub-mkimage -c "$work/early.cfg" -p /boot/grub "$@" part_gpt ext2 search linux normal echo; }
mkimage -O i386-pc -o "$work/core.img" biosdisk

esp=$image@@2M
mformat -i "$esp" -F -c 1 -M "$sector" -T $(((esp_mib << 20) / sector)) -h 64 -s 32 -v EFI ::
mmd -i "$esp" ::EFI ::EFI/BOOT
if [ -n "${SIGNED:-}" ]; then
	# shim starts the grubx64.efi beside it. A signed GRUB can't have early.cfg built in, and reads it from here.
	{ cat "$work/early.cfg" && echo 'configfile $prefix/grub.cfg'; } >"$work/grub.cfg"
	mmd -i "$esp" ::EFI/debian
	mcopy -i "$esp" "$work/grub.cfg" ::EFI/debian/
	mcopy -i "$esp" "$SIGNED/grubx64.efi" ::EFI/BOOT/
	cp "$SIGNED/shimx64.efi" "$work/BOOTX64.EFI"
else
	mkimage -O x86_64-efi -o "$work/BOOTX64.EFI" efi_gop
fi
mcopy -i "$esp" "$work/BOOTX64.EFI" ::EFI/BOOT/

[ "$sector" = 512 ] || exit 0
# What grub-bios-setup would do to a device: the boot sector names sector 2048, and that one names 2049.
put() { dd of="$image" oflag=seek_bytes seek="$1" conv=notrunc status=none; }
head -c 440 $grub/i386-pc/boot.img | put 0
put $((1 << 20)) <"$work/core.img"
printf '\000\010' | put 92
printf '\001\010' | put $(((1 << 20) + 500))
