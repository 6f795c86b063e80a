# Every command on a disk starts here. RH_DISK is the kernel's name for it.
rh_dev=/dev/$RH_DISK
rh_die() {
	echo "$*" >&2
	exit 1
}

# Busybox's shell prefers its own slower programs to those on the PATH.
rh_find() {
	rh_rest=$PATH:
	while [ -n "$rh_rest" ]; do
		if [ -x "${rh_rest%%:*}/$1" ]; then
			echo "${rh_rest%%:*}/$1"
			return 0
		fi
		rh_rest=${rh_rest#*:}
	done
	command -v "$1"
}

rh_dd=$(rh_find dd) || rh_die "the system has no dd"
[ -b "$rh_dev" ] || rh_die "$rh_dev is gone"
if [ -n "$RH_IDENTITY" ] && [ "$(rh_describe "$RH_DISK")" != "$RH_IDENTITY" ]; then
	rh_die "$rh_dev is no longer that disk, or the machine has restarted"
fi
