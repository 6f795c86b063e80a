# Runs the command in a session of its own, and stores its exit status.
# Each contender makes its claim before it looks for others, so two can never both go on.
unset rh_script
rh_umask=$(umask)
umask 077
rh_identify $$
rh_self=$rh_token
echo >"$rh_dir/claim.$rh_self" || exit
if rh_busy "$rh_self" || rh_finished; then exit 75; fi

# Dead claims go, with what an earlier try left. Of more than 40 commands, the newest 20 stay.
set -- "$rh_dir"/*.pid
if [ $# -gt 40 ]; then
	ls -t "$rh_dir" | grep '\.pid$' | tail -n +21 | while read -r rh_old; do
		rh_old=$rh_dir/${rh_old%.pid}
		rm -f "$rh_old.out" "$rh_old.status" "$rh_old.pid"
	done
fi
set -- "$rh_job.out"
for rh_claim in "$rh_dir"/claim.*.*.*[0-9]; do
	rh_alive "${rh_claim##*/claim.}" || set -- "$@" "$rh_claim"
done
rm -f "$@"

printf '' >"$rh_job.out" && echo "$rh_self" >"$rh_job.pid" || exit
# To cancel is to kill the launcher and then read ID.pid, so one side or the other notices.
rh_alive "$rh_launcher" || exit 75
exec </dev/null >/dev/null 2>&1
(
	# The command has a claim of its own, in case the supervisor alone is killed.
	rh_identify self && echo >"$rh_dir/claim.$rh_token"
	umask "$rh_umask"
	eval "$rh_command"
) >>"$rh_job.out" 2>&1
echo $? >"$rh_job.status"
