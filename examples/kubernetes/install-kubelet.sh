#!/bin/sh
set -eu
version=$RACKHAND_VAR_KUBERNETES
DEBIAN_FRONTEND=noninteractive apt-get install -y --allow-change-held-packages "kubelet=$version-*" "kubectl=$version-*"
# Patching the system must not upgrade them out of order.
apt-mark hold kubelet kubectl
systemctl enable kubelet
