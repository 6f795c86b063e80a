[ "$RH_PARTITION" != 0 ] || rh_die "the image has no EFI system partition"
# An image can't count on an entry of its own, so it has a loader where firmware looks on removable media.
rh_loader='\EFI\BOOT\BOOTX64.EFI'
[ "$(uname -m)" != aarch64 ] || rh_loader='\EFI\BOOT\BOOTAA64.EFI'
# A new entry goes first in the boot order.
efibootmgr --quiet --create --label rackhand --disk "$rh_dev" --part "$RH_PARTITION" --loader "$rh_loader"
