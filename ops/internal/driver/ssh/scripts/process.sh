# A token names a process as BOOT.PID.START, which no later process can share.
read -r rh_boot 2>/dev/null </proc/sys/kernel/random/boot_id

# Sets rh_token and rh_pgid for process $1, and fails if that is dead.
rh_identify() {
	read -r rh_stat 2>/dev/null <"/proc/$1/stat" || return
	set -- ${rh_stat%% *} ${rh_stat##*") "}
	[ $# -gt 20 ] && [ "$2" != Z ] || return
	rh_token=$rh_boot.$1 rh_pgid=$4
	shift 20
	rh_token=$rh_token.$1
}

# Succeeds if the process of token $1 lives. Sets rh_pid.
rh_alive() {
	rh_pid=${1#*.}
	rh_pid=${rh_pid%.*}
	rh_identify "$rh_pid" && [ "$rh_token" = "$1" ]
}
