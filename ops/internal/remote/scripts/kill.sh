# Ends process group $1, by force if it takes more than two seconds.
rh_kill() {
	kill -TERM "-$1" 2>/dev/null || return 0
	for rh_wait in 0.01 0.04 0.05 0.1 0.3 0.5 0.5 0.5; do
		sleep $rh_wait 2>/dev/null || sleep 1
		kill -0 "-$1" 2>/dev/null || return 0
	done
	kill -KILL "-$1" 2>/dev/null || return 0
}
