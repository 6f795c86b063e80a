# Copies the input to $rh_to. A cut connection looks like the end of the input,
# so the file counts as whole only if it ends in $rh_seal, which is then cut off.
rh_temp=${rh_to%/*}/.rackhand-$rh_seal
if [ -e "$rh_to" ] && [ ! -f "$rh_to" ]; then
	echo "it exists and is not a regular file" >&2
	exit 1
fi
[ -d "${rh_to%/*}/" ] || mkdir -p "${rh_to%/*}/" || exit
umask 077
rh_cut() { dd if=/dev/null of="$rh_temp" bs=1 seek=$((rh_size - ${#rh_seal})) "$@" 2>/dev/null; }
cat >"$rh_temp" &&
	[ "$(tail -c ${#rh_seal} "$rh_temp")" = "$rh_seal" ] &&
	rh_size=$(wc -c <"$rh_temp") &&
	{ rh_cut conv=fsync || { rh_cut && sync; }; } &&
	{ [ -z "$rh_owner" ] || chown "$rh_owner" "$rh_temp"; } &&
	chmod "$rh_mode" "$rh_temp" &&
	mv -f "$rh_temp" "$rh_to" &&
	exit
rm -f "$rh_temp"
exit 1
