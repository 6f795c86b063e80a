# Kills the session that launches or follows the command, then the command. Prints what became of it.
if rh_alive "$rh_leader"; then kill -KILL "-$rh_pid" 2>/dev/null; fi
rh_owner
rh_fate=absent
if rh_alive "$rh_owner" && ! rh_finished; then
	rh_kill "$rh_pid" "$rh_owner" || exit
	rh_fate=killed
fi
if rh_finished; then rh_fate=finished; fi
echo $rh_fate
