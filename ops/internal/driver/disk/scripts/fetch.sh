# These take an image's frames from the jump host's relay, at RH_URL.
rh_wget=$(rh_find wget) rh_sha256sum=$(rh_find sha256sum)
rh_frame=$rh_lock/frame
trap 'rm -f "$rh_frame" "$rh_lock/group.$rh_mine"' EXIT
unset http_proxy

# A firewall that drops packets would keep wget waiting for minutes.
if ! timeout 10 "$rh_wget" -q -O /dev/null "$RH_URL?probe" </dev/null 2>/dev/null; then
	rh_relay=${RH_URL#http://}
	rh_die "the node can't reach the relay at ${rh_relay%%/*}; let it in there"
fi

# What wget's status could tell, the sums tell too.
rh_fetch() { "$rh_wget" -q -O - "$RH_URL" </dev/null; }

# Passes on the next $1 bytes, but only if their SHA-256 is $2.
rh_admit() {
	"$rh_dd" of="$rh_frame" bs="$1" count=1 iflag=fullblock status=none
	case $("$rh_sha256sum" <"$rh_frame") in
	"$2 "*) "$rh_dd" if="$rh_frame" bs=1048576 status=none || exit 1 ;;
	*)
		echo "what came from the relay was cut off, or is not the image" >&2
		echo "the fetch failed" >>"$rh_failed"
		exit 1
		;;
	esac
}
