#!/bin/sh
# Keeps every processor busy with a sum whose answer is known.
want=080acf35a507ac9849cfcba47dc2ad83e01b75663a516279c8b9d243b719643e # of 16 MiB of zeroes
end=$(($(date +%s) + ${RACKHAND_VAR_BURN_SECONDS:-3600}))
burn() {
	while sum=$(dd if=/dev/zero bs=1048576 count=16 status=none | sha256sum) && [ "${sum%% *}" = $want ]; do
		[ "$(date +%s)" -lt $end ] || return 0
	done
	echo "a processor got a sum wrong: $sum" >&2
	return 1
}
workers=
for _ in $(seq "$(nproc)"); do
	burn &
	workers="$workers $!"
done
failed=0
for worker in $workers; do wait "$worker" || failed=1; done
exit $failed
