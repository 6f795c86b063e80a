# Prints the first line of file $2, named $1. What can't be read is left out.
rh_fact() {
	[ -r "$2" ] || return 0
	rh_value=
	read -r rh_value 2>/dev/null <"$2"
	printf '%s %s\n' "$1" "$rh_value"
}

# Prints what the kernel knows of disk $1.
rh_describe() {
	for rh_file in size ro hidden removable serial wwid diskseq queue/rotational queue/logical_block_size \
		device/serial device/wwid device/vendor device/model device/type; do
		rh_fact $rh_file "/sys/block/$1/$rh_file"
	done
	# SCSI and SATA disks give their serial in a binary page, after a header of four bytes.
	if [ -r "/sys/block/$1/device/vpd_pg80" ]; then
		printf 'vpd %s\n' "$(tail -c +5 "/sys/block/$1/device/vpd_pg80" 2>/dev/null | tr -d '\000\n')"
	fi
	rh_fact boot /proc/sys/kernel/random/boot_id
}
