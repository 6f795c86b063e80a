#!/bin/sh
# Refuses to make a kubelet newer than the control plane, or to move it by more than one minor version.
set -eu
want=v$RACKHAND_VAR_KUBERNETES
refuse() { echo "$*"; exit 1; }
minor() { echo "$1" | cut -d . -f 2; }

manifest=/etc/kubernetes/manifests/kube-apiserver.yaml
if [ -e $manifest ]; then
	server=$(sed -n 's/^ *image: .*://p' $manifest)
else
	config=$(kubectl --kubeconfig /etc/kubernetes/kubelet.conf -n kube-system get configmap kubeadm-config \
		-o 'jsonpath={.data.ClusterConfiguration}')
	server=$(echo "$config" | sed -n 's/^kubernetesVersion: //p')
fi
[ "$server" = "$want" ] || refuse "the control plane runs $server, not $want; run upgrade-control-plane first"

have=$(kubelet --version)
[ $(($(minor "$want") - $(minor "$have"))) -le 1 ] ||
	refuse "this is $have; go one minor version at a time, not to $want"
