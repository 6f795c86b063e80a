# Writes all of the image but its first MiB, which holds the table and the boot code, and comes last.
# With nocache the disk works while the image arrives, not only at the sync.
rh_pour() {
	"$rh_dd" of=/dev/null bs=1048576 count=1 iflag=fullblock status=none &&
		LC_ALL=C "$rh_dd" of="$rh_dev" bs=1048576 seek=1 iflag=fullblock ${RH_NOCACHE:+oflag=nocache} conv=notrunc,fsync status="$RH_STATUS"
}
if [ -z "$RH_UNPACK" ]; then
	rh_pour
	exit $?
fi
# Not every sh has pipefail.
rh_failed=$rh_lock/failed
rm -f "$rh_failed"
rh_unpack=$(rh_find "$RH_UNPACK")
{ "$rh_unpack" -dc || echo $? >"$rh_failed"; } | rh_pour || exit 1
[ ! -e "$rh_failed" ] || rh_die "$RH_UNPACK failed on the node, with status $(cat "$rh_failed")"
