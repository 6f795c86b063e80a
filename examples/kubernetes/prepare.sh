#!/bin/sh
# Gives a Debian machine what the kubelet needs: no swap, a container runtime, and forwarding.
set -eu
swapoff -a
sed -i -E 's/^([^#[:space:]]+[[:space:]]+[^[:space:]]+[[:space:]]+swap[[:space:]])/#\1/' /etc/fstab
systemctl mask swap.target

apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y containerd curl
defaults=$(containerd config default)
printf '%s\n' "$defaults" | sed 's/SystemdCgroup = false/SystemdCgroup = true/' >/etc/containerd/config.toml
systemctl restart containerd

echo br_netfilter >/etc/modules-load.d/kubernetes.conf
modprobe br_netfilter
echo net.ipv4.ip_forward=1 >/etc/sysctl.d/kubernetes.conf
sysctl -p /etc/sysctl.d/kubernetes.conf
