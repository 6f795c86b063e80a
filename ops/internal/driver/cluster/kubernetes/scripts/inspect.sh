# Says whether a kubelet's files are here, as kubeadm or k3s lays them out, and prints the CA that it trusts.
denied() {
	echo "permission denied for $1; log in as root, or with sudo" >&2
	exit 1
}
# In a folder that the login may not enter, every file seems to be missing.
for dir in "$KUBE_DATA_DIR/pki" "$KUBE_DATA_DIR/agent"; do
	while [ ! -d "$dir" ] && [ "$dir" != "${dir%/*}" ]; do dir=${dir%/*}; done
	if [ -d "$dir" ] && [ ! -x "$dir" ]; then denied "$dir"; fi
done
for file in kubelet.conf bootstrap-kubelet.conf pki/ca.crt agent/kubelet.kubeconfig; do
	if [ -e "$KUBE_DATA_DIR/$file" ]; then echo "has data"; fi
done
for file in pki/ca.crt agent/server-ca.crt; do
	if [ -e "$KUBE_DATA_DIR/$file" ]; then cat "$KUBE_DATA_DIR/$file" || denied "$KUBE_DATA_DIR/$file"; fi
done
# kubeadm init points the kubelet at this file when only the add-ons are left to install.
if grep -qs kubelet-client-current.pem "$KUBE_DATA_DIR/kubelet.conf"; then echo "has worked"; fi
# This says how far rackhand's own kubeadm init got.
if [ -e "$KUBE_DATA_DIR/pki/rackhand-init" ]; then cat "$KUBE_DATA_DIR/pki/rackhand-init"; fi
