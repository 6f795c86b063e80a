# Sets file and dir to where RACKHAND_FILE really is, and fails unless it can be replaced as it is.
fail() { echo "$1" >&2; exit 1; }

file=$RACKHAND_FILE
case $file in /*) ;; *) file=$PWD/$file ;; esac
hops=0
while [ -L "$file" ]; do
	hops=$((hops + 1))
	[ "$hops" -le 40 ] || fail "its symbolic links form a loop"
	target=$(readlink "$file") || exit
	case $target in /*) file=$target ;; *) file=${file%/*}/$target ;; esac
done
dir=${file%/*}/

[ -d "$dir" ] || fail "the folder $dir does not exist"
[ -w "$dir" ] || fail "the folder $dir is not writable, so the file can't be replaced"
if [ -e "$file" ]; then
	[ -f "$file" ] || fail "it is not a regular file"
	[ -r "$file" ] && [ -w "$file" ] || fail "this user may not read and write it"
	if grep -qsF " $file " /proc/self/mounts; then fail "it is a mount point, which can't be replaced; mount its folder"; fi
	if [ "$(id -u)" != 0 ]; then
		[ -O "$file" ] || fail "it is another user's, so replacing it would change its owner"
		group() { ls -ldn "$1" | { read -r _ _ _ gid _ && echo "$gid"; }; }
		groups=$(id -G)
		if [ -g "$dir" ] || [ "$(uname)" != Linux ]; then groups="$groups $(group "$dir")"; fi
		case " $groups " in
		*" $(group "$file") "*) ;;
		*) fail "this user is not in its group, so replacing it would change that" ;;
		esac
	fi
fi

content() { if [ -e "$file" ]; then cat "$file"; fi; }
