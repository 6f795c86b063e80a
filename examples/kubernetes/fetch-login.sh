#!/bin/sh
# Replaces rackhand's own kubeconfig and etcd certificate with those of a control-plane node, after a renewal or an
# upgrade there. It needs only SSH, so it also works once the old ones have expired.
set -eu
[ $# = 1 ] || { echo "usage: $0 NODE" >&2; exit 2; }
pki=$(dirname "$0")/pki
umask 077
new=$(mktemp -d "$pki/new.XXXXXX")
trap 'rm -rf "$new"' EXIT

for file in admin.conf pki/etcd/healthcheck-client.crt pki/etcd/healthcheck-client.key; do
	rackhand copy --yes "$1:/etc/kubernetes/$file" "$new"
done
# A kubeconfig can name programs to run, which is not for a node to choose. So only the login is taken from it.
value() { sed -n "s|^ *$1: \([A-Za-z0-9+/=]*\)\$|\1|p" "$2"; }
authority=$(value certificate-authority-data "$new/$1/admin.conf")
if [ -z "$authority" ] || [ "$authority" != "$(value certificate-authority-data "$pki/admin.conf")" ]; then
	echo "$1 has another CA than $pki/admin.conf; nothing was replaced" >&2
	exit 1
fi
cp "$pki/admin.conf" "$new/kubeconfig"
for key in client-certificate-data client-key-data; do
	data=$(value $key "$new/$1/admin.conf")
	[ -n "$data" ] || { echo "the admin.conf of $1 has no $key; nothing was replaced" >&2; exit 1; }
	# The script comes on a pipe, since other users can read a command's arguments.
	printf 's|%s: .*|%s: %s|\n' $key $key "$data" | sed -f /dev/stdin "$new/kubeconfig" >"$new/edited"
	mv "$new/edited" "$new/kubeconfig"
done

chmod 600 "$new/$1"/*
mv "$new/kubeconfig" "$pki/admin.conf"
mv "$new/$1/healthcheck-client.crt" "$pki/etcd-client.crt"
mv "$new/$1/healthcheck-client.key" "$pki/etcd-client.key"
