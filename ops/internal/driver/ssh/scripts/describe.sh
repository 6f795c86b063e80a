# Prints a name and a value on each line. What can't be read is left empty.
rh_fact() {
	rh_value=
	read -r rh_value 2>/dev/null <"$2"
	printf '%s %s\n' "$1" "$rh_value"
}
rh_fact vendor /sys/class/dmi/id/sys_vendor
rh_fact model /sys/class/dmi/id/product_name
rh_fact bios /sys/class/dmi/id/bios_version
printf 'kernel %s\n' "$(uname -r)"
printf 'cpu %s\n' "$(grep '^model name' /proc/cpuinfo 2>/dev/null | head -n 1)"
# The file is read, and not run: reading facts must change nothing.
rh_file=/etc/os-release
[ -r $rh_file ] || rh_file=/usr/lib/os-release
if [ -r $rh_file ]; then
	while read -r rh_value || [ -n "$rh_value" ]; do
		case $rh_value in PRETTY_NAME=* | NAME=*) printf '%s %s\n' "${rh_value%%=*}" "${rh_value#*=}" ;; esac
		rh_value=
	done <$rh_file
fi
