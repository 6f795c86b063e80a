# Three blank servers become a three-voter etcd cluster on Debian. See docs/install.md.
# Put in your own interface, addresses and MACs; "rackhand discover --all" finds the MACs.
#
#   rackhand-build-installer boot && sudo rackhand-build-image boot    # in the folder of this file
#   export BMC_PASSWORD=... RACKHAND_INVENTORY=install.yaml
#   rackhand --plan
#   rackhand apply
version: 1
name: dc1

netboot:
  interface: eno1
  mode: dhcp                 # this network has no other DHCP server; beside one, use proxy
  subnets:
    - {cidr: 192.0.2.0/24, gateway: 192.0.2.1, dns: [192.0.2.1]}
  profiles:
    installer:
      kernel: boot/vmlinuz
      initrd: boot/initrd.img
      cmdline: console=ttyS0,115200 console=tty0 quiet no_timer_check   # the last keeps a busy virtual machine from a panic

defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
  ssh: {user: root}
  disk: {max_size: 1TB}      # the system's disk, and not the large ones for data
  workflow: voter
  cluster: main

nodes:
  - {name: cp1, rack: a1, address: 192.0.2.11, bmc: 198.51.100.11, mac: "00:00:5e:00:53:11"}
  - {name: cp2, rack: a2, address: 192.0.2.12, bmc: 198.51.100.12, mac: "00:00:5e:00:53:12"}
  - {name: cp3, rack: a3, address: 192.0.2.13, bmc: 198.51.100.13, mac: "00:00:5e:00:53:13", firmware: bios}

clusters:
  main: {driver: etcd}       # without TLS; etcd.yaml shows how to add it

workflows:
  voter:
    provision:
      - netboot: installer
      - write_image: boot/debian.img.zst
      - boot: disk
      # SSH answers before the first boot is over.
      - name: wait for cloud-init
        run: cloud-init status --wait
    health:
      - unit: etcd
    teardown:
      - netboot: installer
      - wipe: os
