#!/bin/sh
# Tests four fifths of the free memory, in a share for each processor.
set -- $(grep MemAvailable /proc/meminfo)
share=$((${2:?/proc/meminfo has no MemAvailable} * 4 / 5 / $(nproc)))
workers=
for _ in $(seq "$(nproc)"); do
	# Its progress is a stream of backspaces. Failures go to standard error.
	memtester ${share}K 1 >/dev/null &
	workers="$workers $!"
done
failed=0
for worker in $workers; do wait "$worker" || failed=1; done
exit $failed
