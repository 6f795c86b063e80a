# Says whether a kubelet's files are here, as kubeadm or k3s lays them out, and prints the CA that it trusts.
if [ -d "$KUBE_DATA_DIR" ] && [ ! -x "$KUBE_DATA_DIR" ]; then
	echo "permission denied; log in as root, or with sudo" >&2
	exit 1
fi
for file in kubelet.conf bootstrap-kubelet.conf pki/ca.crt agent/kubelet.kubeconfig; do
	if [ -e "$KUBE_DATA_DIR/$file" ]; then echo "has data"; fi
done
for file in pki/ca.crt agent/server-ca.crt; do
	if [ -r "$KUBE_DATA_DIR/$file" ]; then cat "$KUBE_DATA_DIR/$file"; fi
done
