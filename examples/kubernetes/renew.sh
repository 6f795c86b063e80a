#!/bin/sh
# Renews the certificates of a control-plane node for a year, and restarts what uses them. The CAs stay as they are.
set -eu
[ -e /etc/kubernetes/manifests/kube-apiserver.yaml ] || { echo "this is not a control-plane node"; exit 1; }
kubeadm certs renew all

# running NAME prints the ID of that static pod's container, if it runs.
running() {
	filter="labels.\"io.kubernetes.pod.namespace\"==kube-system,labels.\"io.kubernetes.container.name\"==$1"
	for id in $(ctr -n k8s.io containers list -q "$filter"); do
		if ctr -n k8s.io tasks list | grep -q "^$id .*RUNNING"; then echo "$id"; fi
	done
}

# restart NAME URL ends the container, and waits until the one that the kubelet starts in its place is healthy.
# The manifest stays where it is, so the pod comes back even if this script is cut short.
restart() {
	[ -e "/etc/kubernetes/manifests/$1.yaml" ] || return 0
	old=$(running "$1")
	[ -n "$old" ] || { echo "containerd runs no $1; see why, and run this again"; exit 1; }
	echo "restarting $1"
	ctr -n k8s.io tasks kill "$old"
	until new=$(running "$1") && [ -n "$new" ] && [ "$new" != "$old" ] && curl -fsk -m 10 -o /dev/null "$2"; do
		sleep 3
	done
}

restart etcd http://127.0.0.1:2381/health
restart kube-apiserver https://127.0.0.1:6443/readyz
restart kube-controller-manager https://127.0.0.1:10257/healthz
restart kube-scheduler https://127.0.0.1:10259/healthz
kubeadm certs check-expiration
