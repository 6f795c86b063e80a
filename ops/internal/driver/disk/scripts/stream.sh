# These write an image, in ranges of $2 MiB from MiB $1. rackhand adds the commands that call them.
rh_zstd=$(rh_find zstd)
rh_blkdiscard=$(rh_find blkdiscard)
# Not every sh has pipefail, so a part of a pipeline that fails makes this file.
rh_failed=$rh_lock/failed
rm -f "$rh_failed"

# Takes the range from the input. With nocache the disk works while the image arrives, not only at the sync.
rh_data() {
	echo "at $1"
	LC_ALL=C "$rh_dd" of="$rh_dev" bs=1048576 seek="$1" count="$2" iflag=fullblock ${RH_NOCACHE:+oflag=nocache} \
		conv=notrunc status="$RH_STATUS" || exit 1
}

rh_write_zeros() {
	"$rh_dd" if=/dev/zero of="$rh_dev" bs=1048576 seek="$1" count="$2" iflag=fullblock ${RH_NOCACHE:+oflag=nocache} \
		conv=notrunc status=none || exit 1
}

# Fills the first sector of MiB $1 with ones, which a resumed write takes for empty. A drive that only says that it has
# zeroed the range is then found out, even if its old data lies where nothing is read back.
rh_stain() {
	[ -n "$rh_blkdiscard" ] || return 0
	rh_ones='\377'
	for rh_times in 1 2 3 4 5 6 7 8 9; do rh_ones=$rh_ones$rh_ones; done
	printf "$rh_ones" |
		"$rh_dd" of="$rh_dev" bs=512 seek=$(($1 * 2048)) count=1 iflag=fullblock conv=notrunc,fsync status=none || exit 1
}

# With -z this is no discard, after which a drive may return anything. The kernel has the drive zero the range, or
# writes the zeros itself. Busybox's blkdiscard has no -z, and fails.
rh_zeros() {
	echo "at $1"
	[ -n "$rh_blkdiscard" ] && "$rh_blkdiscard" -z -f -o "$1"MiB -l "$2"MiB "$rh_dev" </dev/null >/dev/null 2>&1 ||
		rh_write_zeros "$1" "$2"
}

rh_unpack() { "$rh_zstd" -dc || echo "zstd failed on the node, with status $?" >>"$rh_failed"; }

rh_finish() {
	[ ! -e "$rh_failed" ] || rh_die "$(cat "$rh_failed")"
	"$rh_dd" if=/dev/null of="$rh_dev" conv=notrunc,fsync status=none || exit 1
}
