#!/bin/sh
# Refuses an upgrade of the control plane that Kubernetes or etcd doesn't support. It changes nothing.
set -eu
export KUBECONFIG=/etc/kubernetes/admin.conf
want=$RACKHAND_VAR_KUBERNETES
refuse() { echo "$*"; exit 1; }
minor() { echo "$1" | cut -d . -f 2; }
# versions COMPONENT prints the tag of its image on each control-plane node.
versions() {
	images=$(kubectl -n kube-system get pods -l "component=$1" -o 'jsonpath={.items[*].spec.containers[0].image}')
	for image in $images; do
		image=${image%@*}
		echo "${image##*:}"
	done
}

echo "$want" | grep -Eqx '1\.[0-9]+\.[0-9]+' || refuse "vars.kubernetes is $want; write it like 1.34.3"
[ -e "$KUBECONFIG" ] || refuse "this is not a control-plane node"

servers=$(versions kube-apiserver)
[ -n "$servers" ] || refuse "the cluster lists no kube-apiserver pod, so its version is not known"
kubelets=$(kubectl get nodes -o 'jsonpath={.items[*].status.nodeInfo.kubeletVersion}')
for have in $servers $kubelets; do
	step=$(($(minor "$want") - $(minor "$have")))
	[ "$step" -ge 0 ] || refuse "part of the cluster runs $have, and can't go back to $want"
	[ "$step" -le 1 ] || refuse "part of the cluster runs $have; go one minor version at a time, not to $want"
done

# From 1.34 on, kubeadm brings etcd 3.6. That can bring removed members back, unless 3.5.26 or later ran first.
if [ "$(minor "$want")" -ge 34 ] && [ "$RACKHAND_VAR_UPGRADE_ETCD" != false ]; then
	members=$(versions etcd)
	[ -n "$members" ] || refuse "the cluster lists no etcd pod; if its etcd is external, set vars.upgrade_etcd to false"
	for have in $members; do
		echo "$have" | grep -Eq '^v?3\.(5\.(2[6-9]|[3-9][0-9]|[0-9]{3})|[6-9]\.|[0-9]{2}\.)' ||
			refuse "etcd $have can't safely go to 3.6; run 3.5.26 or later first, or set vars.upgrade_etcd to false"
	done
fi
