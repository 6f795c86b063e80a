# Prints a name and a value on each line. What can't be read is left empty.
rh_fact() {
	rh_value=
	read -r rh_value 2>/dev/null <"$2"
	printf '%s %s\n' "$1" "$rh_value"
}
rh_fact uuid /sys/class/dmi/id/product_uuid
rh_fact serial /sys/class/dmi/id/product_serial
rh_fact boot /proc/sys/kernel/random/boot_id
rh_fact memory /proc/meminfo
rh_fact mark "$rh_home/.rackhand/mark"
# Machines may share a home, so the mark names a node for each.
if [ -n "$rh_value" ]; then
	rh_machine=
	read -r rh_machine 2>/dev/null </etc/machine-id
	{
		read -r rh_value
		while read -r rh_value rh_its; do
			[ "$rh_its" != "$rh_machine" ] || printf 'node %s\n' "$rh_value"
		done
	} <"$rh_home/.rackhand/mark"
fi
# These start no program, since every plan and every health check runs this script.
rh_fact kernel /proc/sys/kernel/osrelease
rh_fact online /sys/devices/system/cpu/online
[ -n "$rh_value" ] || echo "cpus $(nproc 2>/dev/null || grep -c '^processor' /proc/cpuinfo)"
if [ -r /proc/mdstat ]; then
	while read -r rh_value; do printf 'mdstat %s\n' "$rh_value"; done </proc/mdstat
fi
