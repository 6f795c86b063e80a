# The scripts with which the first release started a detached command. Nodes may still be running them.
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
