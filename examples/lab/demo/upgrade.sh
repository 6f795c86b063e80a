#!/bin/sh
# Stands in for a package manager. A node's first upgrade brings a new kernel, which needs a reboot.
set -e
echo "Reading the package lists ..."
sleep 0.5
if [ -e /var/lib/packages/linux-image ]; then
	echo "All packages are up to date."
	exit
fi
echo "Setting up linux-image ..."
mkdir -p /var/lib/packages
touch /run/reboot-required /var/lib/packages/linux-image
