#!/bin/sh
# Writes to pki/, beside this script: a CA, one certificate for all the voters, and one for rackhand.
# A second run keeps the CA and renews the other two.
set -eu
[ $# -gt 0 ] || { echo "usage: $0 VOTER_IP..." >&2; exit 2; }
umask 077
mkdir -p "$(dirname "$0")/pki"
cd "$(dirname "$0")/pki"

key() { openssl ecparam -name prime256v1 -genkey -noout -out "$1.key"; }

# issue NAME EXTENSIONS
issue() {
	key "$1"
	printf '%s\n' "$2" >extensions
	openssl req -new -key "$1.key" -subj "/CN=$1" |
		openssl x509 -req -sha256 -CA ca.crt -CAkey ca.key -CAcreateserial -days 825 -extfile extensions -out "$1.crt"
	rm extensions
}

if [ ! -f ca.crt ]; then
	key ca
	openssl req -x509 -new -sha256 -key ca.key -subj /CN=etcd-ca -days 3650 -out ca.crt
fi
addresses=$(printf 'IP:%s,' "$@")
issue member "extendedKeyUsage=serverAuth,clientAuth
subjectAltName=${addresses%,}"
issue client extendedKeyUsage=clientAuth
