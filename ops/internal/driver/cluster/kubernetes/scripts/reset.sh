set -e
# A node that never got kubeadm has nothing to undo.
if ! command -v kubeadm >/dev/null && [ ! -e "$KUBE_DATA_DIR/kubelet.conf" ]; then exit 0; fi
stacked=
if [ -n "$KUBE_ETCD" ] && [ "$KUBE_ROLE" = control-plane ]; then
	stacked=yes
elif [ -n "$KUBE_ENDED" ] && [ -e "$KUBE_DATA_DIR/manifests/etcd.yaml" ]; then
	stacked=yes
elif [ -e "$KUBE_DATA_DIR/manifests/etcd.yaml" ]; then
	echo "it runs etcd, which a reset would end with no quorum guard; give the cluster the key etcd, and the node the role control-plane"
	exit 1
fi
rm -f "$KUBE_DATA_DIR/rackhand-join.yaml" "$KUBE_DATA_DIR/rackhand-init.yaml" "$KUBE_DATA_DIR/rackhand-certs.yaml"
# Members leave etcd under rackhand's quorum guard. That phase also empties /var/lib/etcd, even on a worker.
kubeadm reset --force --skip-phases remove-etcd-member
if [ -n "$stacked" ] && [ -d /var/lib/etcd/member ]; then
	n=1
	while [ -e "/var/lib/etcd.old-$n" ]; do n=$((n + 1)); done
	mkdir "/var/lib/etcd.old-$n"
	chmod 700 "/var/lib/etcd.old-$n"
	mv /var/lib/etcd/member "/var/lib/etcd.old-$n/member"
	echo "etcd's old data is in /var/lib/etcd.old-$n"
fi
