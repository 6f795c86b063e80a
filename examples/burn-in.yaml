# Load a server's processors, memory and disks from the in-memory Linux, and fail if its BMC then reports anything
# critical that it didn't before. No disk is written. See docs/erase.md.
#
#   export BMC_PASSWORD=... RACKHAND_INVENTORY="$PWD/burn-in.yaml"    # a full path, since bmc.sh runs rackhand too
#   rackhand run burn-in w01
version: 1
name: dc1

netboot:
  interface: eno1
  mode: proxy
  subnets: [{cidr: 192.0.2.0/24}]
  profiles:
    installer: {kernel: boot/vmlinuz, initrd: boot/initrd.img}

defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
  vars: {burn_seconds: 3600}     # how long the processors are loaded

nodes:
  - {name: w01, address: 192.0.2.21, bmc: 198.51.100.21, mac: "00:00:5e:00:53:21"}

tasks:
  burn-in:
    steps:
      - {name: note what is critical already, local: sh burn-in/bmc.sh before}
      - netboot: installer
      - {name: load the processors, script: burn-in/cpu.sh, timeout: 48h}
      - {name: test the memory, script: burn-in/memory.sh, timeout: 48h}
      - {name: read every disk, script: burn-in/disks.sh, timeout: 72h}
      - {name: check the BMC, local: sh burn-in/bmc.sh after}
      - boot: disk
