package etcd

// The scripts are plain POSIX sh, and get every value from the environment.

// unitFileScript names the unit's environment file: Debian's, or else Fedora's.
const unitFileScript = `file=/etc/default/etcd
if [ ! -f "$file" ] && [ -f /etc/etcd/etcd.conf ]; then file=/etc/etcd/etcd.conf; fi
`

// readSettingsScript prints only the lines that rackhand needs, as others may hold secrets.
const readSettingsScript = unitFileScript + `if [ -e "$file" ]; then
	if [ ! -r "$file" ]; then printf 'denied %s\n' "$file"; exit; fi
	while IFS= read -r line || [ -n "$line" ]; do
		case $line in
		*ETCD_DATA_DIR*=* | *ETCD_LISTEN_PEER_URLS*=* | *ETCD_LISTEN_CLIENT_URLS*=*) printf 'line %s\n' "$line" ;;
		*ETCD_INITIAL_ADVERTISE_PEER_URLS*=* | *ETCD_ADVERTISE_CLIENT_URLS*=*) printf 'line %s\n' "$line" ;;
		esac
	done <"$file" || exit
fi
printf 'read %s\n' "$file"
`

// firstStartScript sets a new member up. It keeps the operator's own lines, such as TLS settings,
// the file's owner and mode, and a copy of the file as it was.
const firstStartScript = "set -e\n" + unitFileScript +
	`unit=$(systemctl show -p LoadState -p EnvironmentFiles etcd 2>/dev/null) || true
case $unit in
*"=$file "*) ;;
*LoadState=loaded*)
	echo "etcd's unit doesn't read $file; give it the line EnvironmentFile=$file, or set the cluster's start" >&2
	exit 1
	;;
esac
mkdir -p "${file%/*}"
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
if [ -s "$file" ] && [ "$(cat "$file")" != "$(cat "$file.rackhand")" ]; then
	n=1
	while [ -e "$file.old-$n" ]; do n=$((n + 1)); done
	cp -p "$file" "$file.old-$n"
	echo "etcd's old settings are in $file.old-$n"
fi
mv "$file.rackhand" "$file"
if [ ! -d "$ETCD_DATA_DIR/member" ]; then
	mkdir -p "$ETCD_DATA_DIR"
	chmod 700 "$ETCD_DATA_DIR"
	if id etcd >/dev/null 2>&1; then chown etcd:etcd "$ETCD_DATA_DIR"; fi
fi
` + startScript

// startScript doesn't block, because the unit counts as started only once the member has a quorum.
const startScript = `set -e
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

// unitStateScript prints an empty line if systemctl can't say.
const unitStateScript = `echo "$(systemctl is-active etcd 2>/dev/null)"`

// crashScript prints "failed" for a unit that has given up, or that keeps restarting.
const crashScript = `state=$(systemctl is-active etcd 2>/dev/null)
case $(systemctl show -p NRestarts etcd 2>/dev/null) in NRestarts=[3-9] | NRestarts=??*) state=failed ;; esac
echo "$state"`

const resolveScript = `getent ahosts "$RACKHAND_HOST" 2>/dev/null || true`
