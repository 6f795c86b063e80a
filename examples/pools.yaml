# Three web servers behind one pool of each kind. Keep the pools that you have; docs/pools.md says what each needs.
#
#   export BMC_PASSWORD=... TSIG_SECRET=... RACKHAND_INVENTORY=examples/pools.yaml
#   rackhand trust --all
#   rackhand apply          # each enters its pools once it passes its health check
#   rackhand drain web2     # out of every pool, and its traffic has ended
#   rackhand join web2
version: 1
name: dc1

defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
  ssh: {user: root}

nodes:
  - {name: lb, address: 192.0.2.10, bmc: 198.51.100.10, workflow: balancer}
  - name: web[1-3]
    address: 192.0.2.[21-23]
    bmc: 198.51.100.[21-23]
    workflow: web
    pools: [www, www-lan, www-dns, www-nft]

pools:
  www: {driver: haproxy, on: lb, socket: /run/haproxy/admin.sock, backend: www, port: 80}

  www-lan:
    driver: hosts
    on: lb
    file: /etc/pools.hosts
    name: www.lan.example
    ttl: 5s # dnsmasq's local-ttl
    reload: systemctl reload dnsmasq

  www-dns:
    driver: rfc2136
    server: 192.0.2.53
    zone: dc1.example
    name: www.dc1.example
    ttl: 30s
    tsig: {name: rackhand, secret: {env: TSIG_SECRET}}

  # An nftables set, which a rule on lb uses to admit new connections.
  www-nft:
    driver: script
    on: lb
    list: |
      elements=$(nft -j list set inet filter www) || exit
      printf '%s\n' "$elements" | jq -r '.nftables[].set.elem[]?'
    add: nft add element inet filter www "{ $RACKHAND_ADDRESS }"
    remove: nft delete element inet filter www "{ $RACKHAND_ADDRESS }"
    ttl: 10s

workflows:
  balancer:
    health:
      - unit: haproxy
      - unit: dnsmasq
  web:
    provision:
      - name: install nginx
        run: apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y nginx
    health:
      - unit: nginx
