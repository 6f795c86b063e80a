# Writes the mark: the store's ID, and then a line for each machine that has this home, with its node's name and machine ID.
# The first release reads only the first line. Unless $rh_take is set, the store and the machine must be unmarked or ours.
rh_file=.rackhand/mark
rh_temp=$rh_file.$rh_seal
umask 077
cd "$rh_home" || exit
mkdir -p .rackhand || exit
rh_machine=
read -r rh_machine 2>/dev/null </etc/machine-id
if [ -f $rh_file ] && [ ! -s $rh_file ]; then rm -f $rh_file; fi
if [ ! -e $rh_file ]; then
	# Unlike mv, ln fails if another store was first.
	printf '%s\n%s %s\n' "$rh_store" "$rh_name" "$rh_machine" >"$rh_temp" && ln "$rh_temp" $rh_file
	rm -f "$rh_temp"
fi
read -r rh_owner <$rh_file || [ -n "$rh_owner" ] || exit
if [ "$rh_owner" != "$rh_store" ] && [ -z "$rh_take" ]; then
	echo "store $rh_owner"
	exit 0
fi
{
	echo "$rh_store"
	if [ "$rh_owner" = "$rh_store" ]; then
		{
			read -r rh_other
			while read -r rh_other rh_its; do
				[ "$rh_its" = "$rh_machine" ] || printf '%s %s\n' "$rh_other" "$rh_its"
			done
		} <$rh_file
	fi
	printf '%s %s\n' "$rh_name" "$rh_machine"
} >"$rh_temp" && mv -f "$rh_temp" $rh_file && echo "store $rh_store" && exit
rm -f "$rh_temp"
exit 1
