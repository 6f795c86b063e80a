# Removes the UEFI boot entries named rackhand, which also makes room for a new one. Other entries stay.
[ -d /sys/firmware/efi ] || exit 0
if ! command -v efibootmgr >/dev/null; then
	echo "the in-memory system has no efibootmgr; build it again with rackhand-build-installer" >&2
	exit 1
fi
# A line is "Boot0003* rackhand", a tab, and the entry's device path.
rh_entries=$(efibootmgr --verbose) || exit 1
# The entry of a mirror's other half has just been made.
[ -z "$RH_KEEP" ] || rh_entries=
for rh_number in $(echo "$rh_entries" | sed -n 's/^Boot\([0-9A-F]\{4\}\)[* ] rackhand	.*/\1/p'); do
	efibootmgr --quiet --bootnum "$rh_number" --delete-bootnum || exit 1
done
