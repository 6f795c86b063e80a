# Makes this the only command that writes to the disk. A writer whose client vanished may wait for input for
# hours, so it is ended, not waited for. Each signs in before it looks for others: two can't both go on.
rh_lock=/run/rackhand-disk/$RH_DISK
mkdir -p "$rh_lock" || exit 1

# One change takes several commands. Its first claims the disk, and the rest stop if another has since.
rh_owned() {
	[ -n "$RH_CLAIM" ] || [ "$(cat "$rh_lock/owner")" = "$RH_OWNER" ] || rh_die "another writer has taken over $rh_dev"
}

# Sets the group and the start time of process $1.
rh_process() {
	[ -r "/proc/$1/stat" ] && read -r rh_stat 2>/dev/null <"/proc/$1/stat" || return 1
	set -- ${rh_stat##*") "}
	rh_group=$3 rh_start=${20}
}

rh_owned
rh_process $$ && rh_process "$rh_group" || rh_die "cannot lock $rh_dev: /proc is not mounted"
rh_mine=$rh_group
# To end group 1 is to end every process.
[ "$rh_mine" -gt 1 ] || rh_die "cannot lock $rh_dev: the SSH server gives its sessions no process group of their own"
echo "$rh_start" >"$rh_lock/group.$rh_mine" || exit 1
for rh_entry in "$rh_lock"/group.*; do
	rh_other=${rh_entry##*.}
	[ "$rh_other" != "$rh_mine" ] || continue
	# A leader that started at another time has only inherited the number.
	if ! rh_process "$rh_other" || [ "$rh_start" = "$(cat "$rh_entry")" ]; then
		rh_tries=0
		while kill -KILL "-$rh_other" 2>/dev/null; do
			rh_tries=$((rh_tries + 1))
			[ $rh_tries -lt 1200 ] || rh_die "an earlier write to $rh_dev will not end; power-cycle the machine"
			sleep 0.1 2>/dev/null || sleep 1
		done
	fi
	rm -f "$rh_entry"
done
trap 'rm -f "$rh_lock/group.$rh_mine"' EXIT
rh_owned
echo "$RH_OWNER" >"$rh_lock/owner" || exit 1

rh_mounts=$(cat /proc/self/mountinfo) || rh_die "cannot tell whether $rh_dev is mounted; check that /proc is"
rh_swaps=
if [ -e /proc/swaps ]; then
	rh_swaps=$(cat /proc/swaps) || rh_die "cannot tell whether $rh_dev is swapped to; check that /proc is mounted"
fi
for rh_dir in "/sys/block/$RH_DISK" "/sys/block/$RH_DISK/$RH_DISK"*; do
	for rh_holder in "$rh_dir"/holders/*; do
		[ ! -e "$rh_holder" ] || rh_die "/dev/${rh_dir##*/} is in use by ${rh_holder##*/}; stop that first"
	done
	# The device's number finds a mount under another name, such as /dev/root. Btrfs shows only the name.
	rh_number=/dev/${rh_dir##*/}
	[ ! -r "$rh_dir/dev" ] || read -r rh_number <"$rh_dir/dev"
	case "$rh_mounts $rh_swaps" in
	*"/dev/${rh_dir##*/} "* | *" $rh_number "*)
		rh_die "/dev/${rh_dir##*/} is mounted; boot the machine into an in-memory system first"
		;;
	esac
done
