# Runs the command in a session of its own, and stores its exit status.
# Each contender makes its claim before it looks for others, so two can never both go on.
unset rh_script
rh_umask=$(umask)
umask 077
rh_identify $$
rh_self=$rh_token
printf '' >"$rh_dir/claim.$rh_self" || exit
if rh_busy "$rh_self" || rh_finished; then exit 75; fi

# Dead claims go, with what an earlier try left. Of more than 40 commands, the newest 20 stay.
set -- "$rh_dir"/*.pid
if [ $# -gt 40 ]; then
	ls -t "$rh_dir" | grep '\.pid$' | tail -n +21 | while read -r rh_old; do
		rh_old=$rh_dir/${rh_old%.pid}
		rm -f "$rh_old.out" "$rh_old.cut" "$rh_old.status" "$rh_old.pid"
	done
fi
set -- "$rh_job.out" "$rh_job.cut" "$rh_job.status"
for rh_claim in "$rh_dir"/claim.*.*.*[0-9]; do
	rh_alive "${rh_claim##*/claim.}" || set -- "$@" "$rh_claim"
done
rm -f "$@"

# A space takes a block of the disk now, so that a short line can be added even when the disk is full.
printf ' ' >"$rh_job.status" && printf ' ' >"$rh_job.cut" || exit
printf '' >"$rh_job.out" && echo "$rh_self" >"$rh_job.pid" || exit
# To cancel is to kill the launcher and then read ID.pid, so one side or the other notices.
rh_alive "$rh_launcher" || exit 75
exec </dev/null >/dev/null 2>&1

# The command writes to a pipe, since opening /dev/stderr would empty a file. In its own session, its
# "kill 0" can't reach us.
{
	printf '%s\n' "$rh_command" |
		RACKHAND_JOB=$rh_self setsid sh -c "$rh_reader" sh "$rh_dir" "$rh_umask" 2>&1
	echo $? >>"$rh_job.status" || rm -f "$rh_job.pid"
	# A daemon may keep the pipe, and so this script, alive. This line shows where the command's output ends.
	echo "$rh_end $rh_self"
	rm -f "$rh_dir/claim.$rh_self"
} | {
	# The pipe is read until its last writer has gone, so that neither a daemon nor a command that is
	# cleaning up dies of SIGPIPE.
	trap '' TERM XFSZ
	rh_why=$(
		ulimit -f "$rh_blocks"
		cat 2>&1 >>"$rh_job.out"
	) || {
		echo "${rh_why##*: }"
		tail -c 3000
	} >>"$rh_job.cut"
}
