package etcd

const databaseFile = "member/snap/db"

const hasDatabaseScript = `if [ -r "$ETCD_DATA_DIR/` + databaseFile + `" ]; then echo yes
elif [ ! -x "$ETCD_DATA_DIR/member" ] || [ -e "$ETCD_DATA_DIR/` + databaseFile + `" ]; then echo denied
else echo no; fi
`

// listenersScript prints the sockets that listen or, where it can't, the state of the unit.
const listenersScript = `if [ -r /proc/net/tcp ]; then
	grep ' 0A ' /proc/net/tcp
	[ $? -le 1 ] || exit
	grep -s ' 0A ' /proc/net/tcp6
	echo listed
else
	echo "unit $(systemctl is-active etcd 2>/dev/null)"
fi
`

// findToolScript sets tool, and bump where that can raise the revision. A client that has seen a later revision than
// the snapshot's, as Kubernetes has, would otherwise keep what it has cached. etcdctl lost its restore in 3.6.
// kubeadm puts neither program on the host, but etcd's image has them, in the version that will read the data.
const findToolScript = `in_image() {
	if command -v ctr >/dev/null && ctr -n k8s.io images ls -q | grep -qF "${RACKHAND_IMAGE##*@}"; then
		ctr -n k8s.io run --rm --net-host --env ETCDCTL_API=3 \
			${mount:+--mount "type=bind,src=$mount,dst=$mount,options=rbind:rw"} \
			"$RACKHAND_IMAGE" "rackhand-restore-$$" "$@"
	else
		podman run --rm --pull never --network host --env ETCDCTL_API=3 ${mount:+--volume "$mount:$mount:z"} \
			"$RACKHAND_IMAGE" "$@"
	fi
}
export ETCDCTL_API=3
tool= bump= mount=
for candidate in "in_image etcdutl" "in_image etcdctl" etcdutl etcdctl; do
	case $candidate in in_image*) [ -n "$RACKHAND_IMAGE" ] || continue ;; esac
	help=$($candidate snapshot restore --help 2>/dev/null </dev/null) || continue
	case $help in *--initial-cluster-token*) tool=$candidate ;; *) continue ;; esac
	case $help in *--bump-revision*) bump="--bump-revision 1000000000 --mark-compacted" ;; esac
	break
done
`

// Restored data carries its token in this file, which moves with it in one rename.
const tokenFile = "member/rackhand-token"

const restoreStateScript = `has_token() {
	[ -e "$1/` + tokenFile + `" ] || return 1
	token=$(cat "$1/` + tokenFile + `") || exit
	[ "$token" = "$ETCD_INITIAL_CLUSTER_TOKEN" ]
}
if has_token "$ETCD_DATA_DIR"; then echo installed
elif has_token "$RACKHAND_STAGE/data"; then echo staged
else echo none; fi
`

// The stage only ever holds copies of a snapshot, so it may be deleted.
const clearStageScript = `set -e
rm -rf "$RACKHAND_STAGE/data" "$RACKHAND_STAGE/snapshot.db"
mkdir -p "$RACKHAND_STAGE"
chmod 700 "$RACKHAND_STAGE"
`

const stageScript = findToolScript + `set -e
if [ -z "$tool" ]; then
	echo "the node has no etcdutl, and no etcdctl that can restore" >&2
	exit 1
fi
mount=$RACKHAND_STAGE
$tool snapshot restore "$RACKHAND_STAGE/snapshot.db" --data-dir "$RACKHAND_STAGE/data" --name "$ETCD_NAME" \
	--initial-cluster "$ETCD_INITIAL_CLUSTER" --initial-cluster-token "$ETCD_INITIAL_CLUSTER_TOKEN" \
	--initial-advertise-peer-urls "$ETCD_INITIAL_ADVERTISE_PEER_URLS" $bump </dev/null
rm "$RACKHAND_STAGE/snapshot.db"
if [ -n "$RACKHAND_UNIT" ] && id etcd >/dev/null 2>&1; then
	chown -R etcd:etcd "$RACKHAND_STAGE/data"
elif [ -d "$ETCD_DATA_DIR" ] && [ "$(id -u)" = 0 ] && owner=$(ls -ldn "$ETCD_DATA_DIR/." 2>/dev/null); then
	set -f -- $owner
	chown -R "$3:$4" "$RACKHAND_STAGE/data"
fi
chmod 700 "$RACKHAND_STAGE/data"
sync
echo "$ETCD_INITIAL_CLUSTER_TOKEN" >"$RACKHAND_STAGE/data/` + tokenFile + `"
sync
`

// installScript copies first, since the data folder may be a mount point, and a move to it would not be atomic.
const installScript = `set -e
if [ -e "$ETCD_DATA_DIR/member" ]; then
	echo "$ETCD_DATA_DIR still holds data" >&2
	exit 1
fi
if [ -d "$ETCD_DATA_DIR" ]; then
	rm -rf "$ETCD_DATA_DIR/member.restoring"
	cp -Rp "$RACKHAND_STAGE/data/member" "$ETCD_DATA_DIR/member.restoring"
	sync
	mv "$ETCD_DATA_DIR/member.restoring" "$ETCD_DATA_DIR/member"
else
	mv "$RACKHAND_STAGE/data" "$ETCD_DATA_DIR"
fi
sync
rm -rf "$RACKHAND_STAGE/data"
rmdir "$RACKHAND_STAGE" || true
`
