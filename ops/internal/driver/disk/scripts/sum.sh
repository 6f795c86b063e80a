rh_summer=$(rh_find "$RH_SUM") || rh_die "the system has no $RH_SUM"
rh_flags=fullblock

# Has the disk itself answer, and not the kernel's memory of what was written, if dd can.
rh_avoid_cache() {
	if "$rh_dd" if="$rh_dev" of=/dev/null bs=4096 count=1 iflag=direct 2>/dev/null; then rh_flags=fullblock,direct; fi
}

# Prints the sum of $3 blocks of size $1, from block $2. A failure shows as a line that is no sum.
rh_sum() {
	{
		{ "$rh_dd" if="$rh_dev" bs="$1" skip="$2" count="$3" iflag=$rh_flags status=none || echo "dd failed" >&2; } |
			"$rh_summer"
	} 2>&1
}
