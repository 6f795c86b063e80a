# Replaces the file with standard input if its digest is still RACKHAND_OLD. Status 75 means: read it and try again.
again() { echo "$1" >&2; exit 75; }
digest() {
	if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | { read -r sum _ && echo "$sum"; }
}

# The dot keeps a name server that reads the whole folder away from the draft.
drafts=$dir.${file##*/}.rackhand.
draft=$drafts$$
trap 'rm -f "$draft"' EXIT

if command -v flock >/dev/null && exec 9<"$dir" && flock 9; then
	rm -f "$drafts"*
else
	# The draft is the lock. Each writer makes its own before it looks for others, so two never both go on.
	(umask 077 && : >"$draft") || exit
	for other in "$drafts"*; do
		if [ "$other" = "$draft" ]; then continue; fi
		pid=${other##*.}
		if kill -0 "$pid" 2>/dev/null || ps -p "$pid" 2>/dev/null | grep -q "^ *$pid "; then again "it is locked by $other"; fi
		rm -f "$other"
	done
fi

[ "$(content | digest)" = "$RACKHAND_OLD" ] || again "something else keeps changing it"
if [ -e "$file" ]; then
	cp -a "$file" "$draft" && cat >"$draft" || exit
else
	cat >"$draft" && chmod 644 "$draft" || exit
fi
# A lost connection looks like the end of the input.
[ "$(digest <"$draft")" = "$RACKHAND_NEW" ] || fail "the new text did not arrive whole"
sync "$draft" 2>/dev/null
mv -f "$draft" "$file"
