# Describes $rh_to or, if that is a folder, the file $rh_name in it.
if [ -n "$rh_name" ] && [ -d "$rh_to" ]; then
	echo folder
	rh_to=$rh_to/$rh_name
fi
if [ -e "$rh_to" ]; then ls -ldnL "$rh_to"; else echo absent; fi
