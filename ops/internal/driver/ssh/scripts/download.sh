# Prints $rh_from. The exit status may overtake the output, so a note behind the last byte says that it is all there.
if [ ! -e "$rh_from" ]; then
	echo "there is no such file, or this user may not look in its folder" >&2
	exit 1
elif [ ! -f "$rh_from" ]; then
	echo "it is not a regular file; pack a folder with tar first" >&2
	exit 1
fi
cat "$rh_from" && echo "$rh_mark whole"
