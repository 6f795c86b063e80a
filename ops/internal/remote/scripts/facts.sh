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
echo "cpus $(nproc 2>/dev/null || grep -c '^processor' /proc/cpuinfo)"
