# Kills the session that launches or follows the command, then the command.
[ "$rh_group" -le 1 ] || kill -KILL "-$rh_group" 2>/dev/null
rh_owner
if rh_alive "$rh_owner" && ! rh_finished; then rh_kill "$rh_pid"; fi
