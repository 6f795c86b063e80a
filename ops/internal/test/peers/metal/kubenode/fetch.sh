#!/bin/sh
# Gets the programs of a Kubernetes node into OUT, and skips those that are there already.
#   fetch.sh OUT kubernetes VERSION   from conda-forge, into OUT/kubernetes-VERSION
#   fetch.sh OUT etcd VERSION         from source, since conda-forge stops at 3.4, into OUT/etcd-VERSION
set -eu
to=$1/$2-$3
[ ! -d "$to" ] || exit 0
work=$(mktemp -d "$1/fetch.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir "$work/bin"

case $2 in
kubernetes)
	micromamba create -q -y -p "$work/conda" --override-channels -c conda-forge "kubernetes-server=$3" "kubernetes-client=$3"
	for program in kubeadm kubelet kubectl kube-apiserver kube-controller-manager kube-scheduler; do
		cp "$work/conda/bin/$program" "$work/bin"
	done
	;;
etcd)
	# "go install" refuses etcd's modules, which have replace directives.
	cd "$work"
	go mod init etcd 2>/dev/null
	for module in server etcdctl etcdutl; do go mod edit -require "go.etcd.io/etcd/$module/v3@v$3"; done
	for pair in etcd:server etcdctl:etcdctl etcdutl:etcdutl; do
		CGO_ENABLED=0 go build -mod=mod -buildvcs=false -ldflags '-s -w' -o "bin/${pair%:*}" "go.etcd.io/etcd/${pair#*:}/v3"
	done
	;;
esac
mv "$work/bin" "$to"
