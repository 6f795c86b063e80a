#!/bin/sh
# The first control-plane node to get here upgrades the cluster, and the others only themselves.
set -eu
want=v$RACKHAND_VAR_KUBERNETES
config=$(kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system get configmap kubeadm-config \
	-o 'jsonpath={.data.ClusterConfiguration}')
if echo "$config" | grep -Fqx "kubernetesVersion: $want"; then
	kubeadm upgrade node --etcd-upgrade="$RACKHAND_VAR_UPGRADE_ETCD"
else
	kubeadm upgrade apply "$want" --yes --etcd-upgrade="$RACKHAND_VAR_UPGRADE_ETCD"
fi
