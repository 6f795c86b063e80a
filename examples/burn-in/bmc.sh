#!/bin/sh
# Runs where rackhand does. "before" notes the node's critical sensors and events, and "after" fails on any others.
set -eu
export LC_ALL=C TZ=UTC NO_COLOR=1
noted=.burn-in/$RACKHAND_NODE
mkdir -p .burn-in

# A BMC that doesn't answer fails the step here.
sensors=$(rackhand sensors "$RACKHAND_NODE")
events=$(rackhand events "$RACKHAND_NODE")
# Columns are two or more spaces apart. A sensor is known by its name alone, since its value moves.
{
	printf '%s\n' "$sensors" | awk -F '  +' '/  critical(  |$)/ { print "sensor " $2 }'
	printf '%s\n' "$events" | awk '/  critical  / { $1 = "event"; print }'
} | sort >"$noted.$1"

[ "$1" = after ] || exit 0
new=$(comm -13 "$noted.before" "$noted.after")
if [ -n "$new" ]; then
	printf 'critical since the burn-in began: %s\n' "$(printf '%s\n' "$new" | paste -s -d ';' -)" >&2
	exit 1
fi
