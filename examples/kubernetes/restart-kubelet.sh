#!/bin/sh
# The Node stays Ready for a while whatever becomes of its kubelet, so this waits for the new one's own word.
set -eu
systemctl daemon-reload
systemctl restart kubelet
name=$(kubectl --kubeconfig /etc/kubernetes/kubelet.conf auth whoami -o 'jsonpath={.status.userInfo.username}')
kubectl --kubeconfig /etc/kubernetes/kubelet.conf wait "node/${name#system:node:}" --timeout 10m \
	--for "jsonpath={.status.nodeInfo.kubeletVersion}=v$RACKHAND_VAR_KUBERNETES"
