# Debian's own installer, with the answers of preseed/debian.cfg. See docs/install.md.
# It erases a disk that rackhand hasn't seen, so it runs only on nodes that "provision" names.
#
#   apt-get install debian-installer-12-netboot-amd64 ipxe
#   export BMC_PASSWORD=... RACKHAND_INVENTORY=examples/preseed.yaml
#   rackhand provision w1
version: 1
name: dc1

netboot:
  interface: eno1
  mode: dhcp
  subnets:
    - {cidr: 192.0.2.0/24, gateway: 192.0.2.1, dns: [192.0.2.1]}
  profiles:
    debian:
      kernel: /usr/lib/debian-installer/images/12/amd64/text/debian-installer/amd64/linux
      initrd: /usr/lib/debian-installer/images/12/amd64/text/debian-installer/amd64/initrd.gz
      answer: preseed/debian.cfg
      # The address is static, because rackhand answers DHCP only during an install.
      cmdline: >-
        auto=true priority=critical url={{.AnswerURL}} locale=en_US.UTF-8 keymap=us hostname={{.Name}} domain=
        netcfg/disable_autoconfig=true netcfg/get_ipaddress={{.Address}} netcfg/get_netmask={{.Netmask}}
        netcfg/get_gateway={{.Gateway}} netcfg/get_nameservers={{index .DNS 0}} netcfg/confirm_static=true
        --- console=ttyS0,115200

defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}

nodes:
  - {name: w1, address: 192.0.2.21, bmc: 198.51.100.21, mac: "00:00:5e:00:53:21", workflow: debian}

workflows:
  debian:
    provision:
      - {netboot: debian, timeout: 1h}
      - boot: disk
    health:
      - unit: ssh
