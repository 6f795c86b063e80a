# A rackhand inventory. Put in your own addresses, then:
#
#   rackhand validate    checks this file, and touches no network
#   rackhand --plan      shows what apply would do, and changes nothing
#   rackhand             opens the console
#
# The manual ("man rackhand" says where it is) lists every key in docs/inventory.md.
# For an editor to complete and check them, run
# "rackhand schema > rackhand.schema.json" in this folder, and make this the first line:
# "# yaml-language-server: $schema=rackhand.schema.json", without the quotes.
version: 1
name: dc1

# Every node starts from these. Its group, then its own keys, are laid over them.
defaults:
  bmc:
    user: admin
    password: {env: BMC_PASSWORD}  # or {file: PATH}, {command: TEXT} or a string
  ssh:
    config: true                   # log in as "ssh ADDRESS" would, by ~/.ssh/config
    # user: ops                    # default: as that says, or else root. Others need sudo: true
    # key: ~/.ssh/id_ed25519       # default: the agent, and the files that ssh would try
    host_keys: strict              # pin them with: rackhand trust --all

groups:
  servers:
    workflow: base
    # cluster: main

nodes:
  - name: node1
    group: servers
    address: 192.0.2.11            # for SSH
    bmc: 198.51.100.11             # IPMI, or redfish://HOST; leave it out if there is none
    rack: a1

  # Ranges of equal length pair up.
  # - name: node[2-3]
  #   group: servers
  #   address: 192.0.2.[12-13]
  #   bmc: 198.51.100.[12-13]

workflows:
  base:
    provision:                     # runs once, in order, when the node answers on SSH
      - name: say hello
        run: echo "hello from $RACKHAND_NODE"
      # - upload: {from: motd.tmpl, to: /etc/motd, template: true}
    health:                        # the node is ready while all of these pass
      - name: /tmp is writable
        run: test -w /tmp

  # To install a system on blank servers, follow docs/install.md.
  # In this folder, run "rackhand-build-installer boot" and "sudo rackhand-build-image boot".
  # Each node needs its mac, which "rackhand discover" finds.
  # install:
  #   provision:
  #     - netboot: installer
  #     - write_image: boot/debian.img.zst
  #     - boot: disk
  #   teardown:
  #     - netboot: installer
  #     - wipe: os

# netboot:
#   interface: eno1                # of this machine, on the servers' network
#   mode: proxy                    # beside your DHCP server; or dhcp, in its place
#   subnets: [{cidr: 192.0.2.0/24, gateway: 192.0.2.1, dns: [192.0.2.1]}]
#   profiles:
#     installer: {kernel: boot/vmlinuz, initrd: boot/initrd.img}

# clusters:
#   main: {driver: etcd}
