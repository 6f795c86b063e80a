set -e
if ! command -v kubeadm >/dev/null; then
	echo "kubeadm is not installed; the node's workflow must do that"
	exit 1
fi
mkdir -p "$KUBE_DATA_DIR"
if [ "$KUBE_ROLE" = control-plane ] && [ -z "$KUBE_CERTIFICATE_KEY" ]; then
	# kubeadm reset empties pki, so the keys that a control plane shares are kept beside it.
	shared=$KUBE_DATA_DIR-pki
	if [ ! -f "$shared/ca.crt" ]; then
		echo "a control-plane node needs the cluster's shared certificates and keys in $shared; upload them in its workflow"
		exit 1
	fi
	mkdir -p "$KUBE_DATA_DIR/pki/etcd"
	for file in ca.crt ca.key sa.pub sa.key front-proxy-ca.crt front-proxy-ca.key etcd/ca.crt etcd/ca.key \
		apiserver-etcd-client.crt apiserver-etcd-client.key; do
		if [ -f "$shared/$file" ]; then cp -p "$shared/$file" "$KUBE_DATA_DIR/pki/$file"; fi
	done
fi
config=$KUBE_DATA_DIR/rackhand-join.yaml
rm -f "$config"
(umask 077 && printf '%s\n' "$KUBE_JOIN_CONFIG" >"$config")
unset KUBE_TOKEN KUBE_CERTIFICATE_KEY KUBE_JOIN_CONFIG
status=0
kubeadm join --config "$config" || status=$?
rm -f "$config"
exit "$status"
