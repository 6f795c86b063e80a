#!/bin/sh
# Reads every disk from end to end, all at once. It writes nothing.
check() {
	dd if="/dev/$1" of=/dev/null bs=1048576 iflag=direct status=none && echo "read all of /dev/$1"
}
workers=
for dir in /sys/block/*; do
	name=${dir##*/}
	# This leaves out loop devices, NVMe's hidden paths, virtual CDs and empty card readers.
	[ -e "$dir/device" ] && [ -b "/dev/$name" ] && [ "$(cat "$dir/removable")" = 0 ] || continue
	check "$name" &
	workers="$workers $!"
done
[ -n "$workers" ] || { echo "found no disk" >&2; exit 1; }
failed=0
for worker in $workers; do wait "$worker" || failed=1; done
exit $failed
