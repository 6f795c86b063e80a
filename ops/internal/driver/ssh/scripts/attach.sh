# Starts the command unless it runs or has finished, then copies its output until it ends.
rh_naps=0
# The end of a command is seen a nap late at worst, so naps stay a small part of the time spent.
rh_nap() {
	rh_naps=$((rh_naps + 1))
	set -- 0.2
	[ $rh_naps -gt 150 ] || set -- 0.1
	[ $rh_naps -gt 100 ] || set -- 0.03
	[ $rh_naps -gt 8 ] || set -- 0.004
	sleep "$1" 2>/dev/null || sleep 1
}

# Succeeds once a new supervisor has begun. The file is empty for a moment while it is rewritten.
rh_begun() { rh_owner && [ -n "$rh_owner" ] && [ "$rh_owner" != "$rh_before" ]; }

# Tells the client if the folder takes no more data. The shell's own echo wouldn't say why.
rh_probe() {
	rh_why=$({ echo probe | cat >"$rh_dir/probe"; } 2>&1) || echo "$rh_mark unwritable ${rh_why##*: }"
	rm -f "$rh_dir/probe" 2>/dev/null
}

# Waits until the output of a finished command has left the pipe. The wait has a bound, because a daemon
# can hold back the end of output that was cut.
rh_flush() {
	rh_naps=0
	while rh_alive "$rh_owner" && [ $rh_naps -lt 100 ]; do
		if grep -qs "$rh_end $rh_owner" "$rh_job.out"; then return; fi
		rh_nap
	done
}

rh_identify $$
rh_launcher=$rh_token
echo "$rh_mark reached"
rh_owner
rh_before=$rh_owner
while [ -n "$rh_launch" ]; do
	if rh_begun || rh_alive "$rh_owner" || rh_finished; then break; fi
	if rh_busy; then
		# Once the client is gone, this write ends the wait.
		if [ $rh_naps = 24 ]; then echo "$rh_mark waiting"; else echo "$rh_mark reached"; fi || exit
		rh_nap
		continue
	fi
	printf '%s\n' "$rh_launch" | rh_script=$rh_jobs$rh_supervise setsid sh -c "$rh_reader" sh "$rh_home" "$rh_launcher" >/dev/null &
	rh_child=$!
	until rh_begun; do
		if rh_identify $rh_child; then
			rh_nap
			continue
		fi
		wait $rh_child
		rh_code=$?
		# With 75 it gave way to another. Any other end before the start is a failure.
		if [ $rh_code != 75 ] && ! rh_begun; then
			rh_probe
			exit $((rh_code ? rh_code : 1))
		fi
		rh_nap
		break
	done
done

echo "$rh_mark running"
if [ -e "$rh_job.out" ]; then
	# Each cat goes on from where the last one stopped.
	{
		until rh_finished; do
			if [ $((rh_naps % 8)) = 7 ]; then
				rh_owner && rh_alive "$rh_owner" || break
				echo "$rh_mark running" || exit
			fi
			[ ! -s "$rh_job.out" ] || cat || exit
			rh_nap
		done
		rh_flush
		cat
	} <"$rh_job.out" || exit
fi
if read -r rh_why 2>/dev/null <"$rh_job.cut"; then
	echo "$rh_mark cut $rh_why"
	# The second line has lost its start.
	tail -n +3 "$rh_job.cut"
fi
if rh_finished; then
	echo "$rh_mark finished $rh_status"
	exit 0
fi
rh_probe
echo "$rh_mark died"
