# While udev is busy, a disk may have yet to appear, and another would pass for the only one.
# The queue tells that from a udev that isn't running.
if command -v udevadm >/dev/null && ! udevadm settle --timeout=30 >/dev/null 2>&1 && [ -e /run/udev/queue ]; then
	echo "udev is still finding devices after 30 s; try again, or look for a failing one in dmesg" >&2
	exit 1
fi
for rh_dir in /sys/block/*; do
	# Loop, RAM, RAID and mapped devices have no hardware behind them.
	[ -e "$rh_dir/device" ] || continue
	echo "disk ${rh_dir##*/}"
	rh_describe "${rh_dir##*/}"
	echo "bus $(readlink "$rh_dir" 2>/dev/null)"
	[ -r "$rh_dir/dev" ] || continue
	read -r rh_number <"$rh_dir/dev"
	[ -r "/run/udev/data/b$rh_number" ] || continue
	while read -r rh_entry; do
		case $rh_entry in E:ID_*) printf '%s %s\n' "${rh_entry%%=*}" "${rh_entry#*=}" ;; esac
	done <"/run/udev/data/b$rh_number"
done
for rh_link in /dev/disk/by-path/* /dev/disk/by-id/*; do
	case $rh_link in *-part[0-9]*) continue ;; esac
	if rh_target=$(readlink "$rh_link" 2>/dev/null); then printf 'link %s %s\n' "${rh_target##*/}" "$rh_link"; fi
done
