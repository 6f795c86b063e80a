for rh_dir in /sys/class/net/*; do
	# Bridges, bonds and tunnels have no device, and a virtual function is not a card.
	[ -e "$rh_dir/device" ] && [ ! -e "$rh_dir/device/physfn" ] || continue
	# These drivers serve the USB link between a BMC and its host, whose address many servers share.
	case $(readlink "$rh_dir/device/driver" 2>/dev/null) in */cdc_ether | */cdc_eem | */rndis_host) continue ;; esac
	# A card in a bond has taken the bond's address.
	rh_file=$rh_dir/bonding_slave/perm_hwaddr
	[ -r "$rh_file" ] || rh_file=$rh_dir/address
	rh_fact mac "$rh_file"
done
