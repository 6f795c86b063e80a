rh_describe "$RH_DISK"
echo
for rh_tool in zstd sha256sum cksum wget timeout; do
	if rh_find $rh_tool >/dev/null; then echo "$rh_tool yes"; fi
done
if "$rh_dd" if=/dev/null of=/dev/null status=progress 2>/dev/null; then echo "progress yes"; fi
if "$rh_dd" if=/dev/null of=/dev/null oflag=nocache 2>/dev/null; then echo "nocache yes"; fi
# A SATA drive has this page, whatever its controller calls its vendor.
if [ -e "/sys/block/$RH_DISK/device/vpd_pg89" ]; then echo "ata yes"; fi
