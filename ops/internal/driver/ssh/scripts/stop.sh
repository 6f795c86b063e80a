# Ends an attached command, whose shell has ID $rh_group and token $rh_leader.
# If that shell has gone, the command is over: what it left are daemons, and its ID may be another's.
if [ -z "$rh_leader" ]; then
	# With no /proc, the group is all that can be found.
	kill -TERM "-$rh_group" 2>/dev/null || exit 0
	sleep 1
	kill -KILL "-$rh_group" 2>/dev/null || exit 0
elif rh_alive "$rh_leader"; then
	rh_kill "$rh_group" "$rh_tag"
fi
