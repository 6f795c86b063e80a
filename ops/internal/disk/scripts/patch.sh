# RH_PATCHES has four words for each piece: zero or input, a block size, the first block, and how many.
# Each piece is on the disk before the next begins.
set -- $RH_PATCHES
while [ $# -gt 0 ]; do
	rh_from=
	[ "$1" = input ] || rh_from=if=/dev/zero
	"$rh_dd" $rh_from of="$rh_dev" bs="$2" seek="$3" count="$4" iflag=fullblock conv=notrunc,fsync status=none || exit 1
	shift 4
done
# The kernel may as well know the new table. It refuses while udev looks at the disk, which does no harm.
blockdev --rereadpt "$rh_dev" >/dev/null 2>&1 || true
