# The input is RH_SECTORS sectors of data, and the word "end". It is taken whole before anything is written,
# so that a client that dies can't leave half a sector. It holds the host's private key.
rh_input=$rh_lock/input
trap 'rm -f "$rh_input" "$rh_lock/group.$rh_mine"' EXIT
: >"$rh_input" && chmod 600 "$rh_input" && "$rh_dd" of="$rh_input" bs=65536 status=none || exit 1
[ "$("$rh_dd" if="$rh_input" bs=512 skip="$RH_SECTORS" status=none)" = end ] || rh_die "the data to write was cut off"

# RH_PATCHES has four words for each piece: "zero" or its first block in the input, a block size,
# its first block on the disk, and how many. Each piece is on the disk before the next begins.
set -- $RH_PATCHES
while [ $# -gt 0 ]; do
	rh_from=$rh_input rh_skip=$1
	[ "$1" != zero ] || rh_from=/dev/zero rh_skip=0
	"$rh_dd" if="$rh_from" skip="$rh_skip" of="$rh_dev" bs="$2" seek="$3" count="$4" \
		iflag=fullblock conv=notrunc,fsync status=none || exit 1
	shift 4
done
# The kernel may as well know the new table. It refuses while udev looks at the disk, which does no harm.
blockdev --rereadpt "$rh_dev" >/dev/null 2>&1 || true
