package etcd

// The scripts are plain POSIX sh, and get every value from the environment (R11).

// unitFileScript names the unit's environment file: Debian's, or else Fedora's.
const unitFileScript = `file=/etc/default/etcd
if [ ! -f "$file" ] && [ -f /etc/etcd/etcd.conf ]; then file=/etc/etcd/etcd.conf; fi
`

// startScript keeps the operator's own lines, such as TLS settings, and the file's owner and mode.
// It doesn't block, because the unit counts as started only once the member has a quorum.
const startScript = "set -e\n" + unitFileScript + `mkdir -p "${file%/*}"
[ -f "$file" ] || : >"$file"
cp -p "$file" "$file.rackhand"
{
	while IFS= read -r line || [ -n "$line" ]; do
		case $line in
		ETCD_NAME=* | ETCD_DATA_DIR=* | ETCD_INITIAL_CLUSTER=* | ETCD_INITIAL_CLUSTER_STATE=* | ETCD_INITIAL_CLUSTER_TOKEN=*) ;;
		ETCD_LISTEN_PEER_URLS=* | ETCD_LISTEN_CLIENT_URLS=* | ETCD_INITIAL_ADVERTISE_PEER_URLS=* | ETCD_ADVERTISE_CLIENT_URLS=*) ;;
		*) printf '%s\n' "$line" ;;
		esac
	done <"$file"
	printf '%s\n' "$RACKHAND_ETCD_SETTINGS"
} >"$file.rackhand"
mv "$file.rackhand" "$file"
if [ ! -d "$ETCD_DATA_DIR/member" ]; then
	mkdir -p "$ETCD_DATA_DIR"
	chmod 700 "$ETCD_DATA_DIR"
	if id etcd >/dev/null 2>&1; then chown etcd:etcd "$ETCD_DATA_DIR"; fi
fi
systemctl reset-failed etcd 2>/dev/null || true
systemctl enable etcd
systemctl start --no-block etcd
`

// stopScript succeeds where the unit was never installed, so that a half-built node can be torn down.
const stopScript = `set -e
if systemctl is-enabled --quiet etcd 2>/dev/null; then systemctl disable etcd; fi
systemctl stop etcd || ! systemctl is-active --quiet etcd
`

// resetScript moves the folder's content, all of which is under member. The folder itself stays,
// with its owner and mode, and may be a mount point or a link.
const resetScript = `set -e
n=1
while [ -e "$ETCD_DATA_DIR.old-$n" ]; do n=$((n + 1)); done
aside=$ETCD_DATA_DIR.old-$n
mkdir "$aside"
chmod 700 "$aside"
mv "$ETCD_DATA_DIR/member" "$aside/member"
echo "etcd's old data is in $aside"
`

// hasDataScript tells "not there" from "not allowed to look", which test does not.
const hasDataScript = `if [ -d "$ETCD_DATA_DIR/member" ]; then echo yes; exit; fi
dir=$ETCD_DATA_DIR
while [ -n "$dir" ] && [ ! -d "$dir" ]; do dir=${dir%/*}; done
if [ -n "$dir" ] && [ ! -x "$dir" ]; then printf 'denied %s\n' "$dir"; else echo no; fi
`

// otherDataScript notices a member's data that the unit keeps somewhere other than data_dir.
const otherDataScript = unitFileScript + `dir=
if [ -r "$file" ]; then
	while IFS= read -r line || [ -n "$line" ]; do
		case $line in ETCD_DATA_DIR=*) dir=${line#*=} ;; esac
	done <"$file"
fi
dir=${dir#\"}; dir=${dir%\"}; dir=${dir#\'}; dir=${dir%\'}; dir=${dir%/}
if [ -n "$dir" ] && [ "$dir" != "$ETCD_DATA_DIR" ] && [ -d "$dir/member" ]; then printf 'elsewhere %s\n' "$dir"; exit; fi
`

// unitStateScript prints "failed" for a unit that has given up, or that keeps restarting.
const unitStateScript = `state=$(systemctl is-active etcd 2>/dev/null)
case $(systemctl show -p NRestarts etcd 2>/dev/null) in NRestarts=[3-9] | NRestarts=??*) state=failed ;; esac
echo "$state"`

const resolveScript = `getent ahosts "$RACKHAND_HOST" 2>/dev/null || true`
