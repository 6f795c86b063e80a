# Finds and ends all of a command. A process group is not enough: timeout, setsid and job control leave it.

# Adds the processes whose files under /proc are named. Sets rh_grew if one is new.
rh_add() {
	for rh_file in "$@"; do
		rh_found=${rh_file#/proc/}
		rh_found=${rh_found%/*}
		case " $rh_members " in *" $rh_found "*) continue ;; esac
		rh_members="$rh_members $rh_found" rh_any="$rh_any|$rh_found" rh_grew=1
	done
}

# Adds every process whose parent, group or session is a member.
rh_descend() {
	rh_grew=1
	while [ -n "$rh_grew" ]; do
		rh_grew=
		rh_add $(grep -lsE "[)] . ([0-9]+ ){0,2}($rh_any) [^)]*\$" /proc/[0-9]*/stat)
	done
}

# Sends signal $1 to each live member's group, once. Sets rh_left to the members that were alive.
rh_signal() {
	rh_left=
	for rh_member in $rh_members; do
		rh_identify "$rh_member" || continue
		rh_left="$rh_left $rh_member"
		# Whatever outlives this script keeps the next detached command waiting.
		[ -z "$rh_dir" ] || printf '' 2>/dev/null >"$rh_dir/claim.$rh_token"
		case " $rh_sent " in *" $1$rh_pgid "*) continue ;; esac
		rh_sent="$rh_sent $1$rh_pgid"
		[ "$rh_pgid" -le 1 ] || kill "-$1" "-$rh_pgid" 2>/dev/null
	done
}

# Ends process $1 and all that it started, by force after two seconds. It fails if any is left.
# Orphans in other sessions are known by RACKHAND_JOB=$2 in their environment.
rh_kill() {
	rh_members=$1 rh_any=$1 rh_sent= rh_with=TERM
	# Process $1 goes first, so that it can't report its children's deaths as the command's outcome.
	rh_descend
	rh_signal TERM
	for rh_wait in 0.01 0.04 0.05 0.1 0.3 0.5 0.5 0.5 force 0.05 0.2 0.75 last; do
		rh_add $(grep -ls "RACKHAND_JOB=$2" /proc/[0-9]*/environ)
		rh_descend
		[ $rh_wait != force ] || rh_with=KILL
		rh_signal $rh_with
		[ -n "$rh_left" ] || return 0
		case $rh_wait in 0*) sleep $rh_wait 2>/dev/null || sleep 1 ;; esac
	done
	echo "these processes would not end:$rh_left" >&2
	return 1
}
