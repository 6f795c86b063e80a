set -e
# The note is in pki, so that it goes with the cluster's keys if somebody runs kubeadm reset.
note=$KUBE_DATA_DIR/pki/rackhand-init
if [ -e "$KUBE_DATA_DIR/pki/ca.crt" ] || [ -e "$KUBE_DATA_DIR/kubelet.conf" ]; then
	echo "$KUBE_DATA_DIR holds a cluster's files, and kubeadm init is never run over those"
	exit 1
fi
mkdir -p "$KUBE_DATA_DIR/pki"
config=$KUBE_DATA_DIR/rackhand-init.yaml
rm -f "$config"
(umask 077 && printf '%s\n' "$KUBE_INIT_CONFIG" >"$config")
unset KUBE_INIT_CONFIG
echo "init $KUBE_CREATION begun" >"$note"
sync
status=0
kubeadm init --config "$config" --skip-token-print || status=$?
rm -f "$config"
if [ "$status" = 0 ]; then
	sync
	echo "init $KUBE_CREATION done" >>"$note"
elif [ ! -e "$KUBE_DATA_DIR/pki/ca.crt" ]; then
	# It made nothing, and the note must not claim what somebody now makes by hand.
	rm -f "$note"
elif grep -qs kubelet-client-current.pem "$KUBE_DATA_DIR/kubelet.conf"; then
	echo "init $KUBE_CREATION failed-late" >>"$note"
fi
sync
exit "$status"
