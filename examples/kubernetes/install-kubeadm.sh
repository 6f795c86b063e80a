#!/bin/sh
set -eu
version=$RACKHAND_VAR_KUBERNETES
# Each minor version has an apt repository of its own.
sed -i -E "s|/v1\.[0-9]+/deb|/v${version%.*}/deb|" /etc/apt/sources.list.d/kubernetes.list
apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y --allow-change-held-packages "kubeadm=$version-*"
apt-mark hold kubeadm
