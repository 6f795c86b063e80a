# What the scripts for detached commands share. A node's folder holds:
#   claim.TOKEN  the lock: it is held while the process that TOKEN names lives
#   ID.pid       the token of the command's supervisor, which leads its process group
#   ID.out       its output
#   ID.status    its exit status, once it has one
# A token is BOOT.PID.START, which no later process can share. So a lock needs no flock(1) and no unlocking,
# and no daemon can inherit it.
rh_dir=$rh_home/$rh_folder
rh_job=$rh_dir/$rh_id
read -r rh_boot </proc/sys/kernel/random/boot_id || exit

# Sets rh_token for process $1, and fails if that is dead.
rh_identify() {
	read -r rh_stat 2>/dev/null <"/proc/$1/stat" || return
	set -- ${rh_stat%% *} ${rh_stat##*") "}
	[ $# -gt 20 ] && [ "$2" != Z ] || return
	rh_token=$rh_boot.$1
	shift 20
	rh_token=$rh_token.$1
}

rh_alive() {
	rh_pid=${1#*.}
	rh_pid=${rh_pid%.*}
	rh_identify "$rh_pid" && [ "$rh_token" = "$1" ]
}

# Succeeds if a live process other than $1 has a claim.
rh_busy() {
	for rh_claim in "$rh_dir"/claim.*.*.*[0-9]; do
		rh_claim=${rh_claim##*/claim.}
		if [ "$rh_claim" != "$1" ] && rh_alive "$rh_claim"; then return 0; fi
	done
	return 1
}

rh_finished() { read -r rh_status 2>/dev/null <"$rh_job.status"; }

rh_owner() { read -r rh_owner 2>/dev/null <"$rh_job.pid" || rh_owner=; }
