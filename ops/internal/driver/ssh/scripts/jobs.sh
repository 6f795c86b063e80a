# What the scripts for detached commands share. A node's folder holds:
#   claim.TOKEN  the lock: it is held while the process that TOKEN names lives
#   ID.pid       the token of the command's supervisor, which leads a process group
#   ID.out       its output, up to a limit
#   ID.cut       if ID.out could take no more: a line that says why, then the last of the output
#   ID.status    its exit status, once it has one
# A lock that is held by a token needs no flock(1) and no unlocking, and no daemon can inherit it.
# Earlier releases left no ID.cut, and their commands may still be running.
rh_dir=$rh_home/$rh_folder
rh_job=$rh_dir/$rh_id
if [ -z "$rh_boot" ]; then
	echo "/proc is not mounted" >&2
	exit 1
fi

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
