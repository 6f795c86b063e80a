# Every key of every table, for the tests that try something in each. Nothing here leads off this machine.
version: 1
include: []
name: dc1
store: state
jump:
  - address: 127.0.0.1
    user: ops
    port: 1
    key: id
    passphrase: jump-phrase
    password: {env: JUMP_PASSWORD}
    known_hosts: known_hosts
    host_keys: strict
    relay: /usr/bin/rackhand
notify: {command: "true", timeout: 5s}
netboot:
  interface: lo
  listen: 127.0.0.1
  mode: external
  ports: {dhcp: 6767, proxy: 4011, tftp: 6969, http: 8069}
  ipxe: boot
  subnets: [{cidr: 127.0.0.0/24, gateway: 127.0.0.1, dns: [127.0.0.1]}]
  profiles:
    installer: {kernel: vmlinuz, initrd: [initrd.img], cmdline: quiet}
    preseed: {kernel: vmlinuz, answer: preseed.cfg}
workflows:
  base:
    requires: {cpus: 1, memory: 1GiB}
    provision:
      - netboot: installer
      - write_image: {source: os.img, sha256: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
      - boot: disk
      - upload: {from: motd, to: /etc/motd, mode: 0644, template: true}
      - {run: "true", name: nothing, timeout: 1m, retries: 1, on_failure: unhealthy}
    configure:
      - use: common
      - upload: {from: motd, to: /etc/issue, owner: "root:root"}
      - {script: setup.sh, when: "true", env: {PLAIN: step-secret, TOKEN: {node: n1, command: "true"}}}
      - local: "true"
    rollout: {max_unavailable: 50%, canary: 2, pause: 1m, drain: true}
    health:
      - {run: "true", name: well, timeout: 5s}
      - unit: etcd
    teardown:
      - netboot: installer
      - wipe: os
      - wipe: {disks: all, method: secure}
  common:
    configure:
      - run: "true"
tasks:
  patch:
    drain: false
    order: voters-first
    steps:
      - reboot: true
clusters:
  main:
    driver: etcd
    client_port: 2379
    peer_port: 2380
    tls: {ca: ca.pem, cert: cert.pem, key: key.pem}
    auth: {user: root, password: etcd-password}
    data_dir: /var/lib/etcd
    start: "true"
    stop: "true"
    reset: "true"
  apps:
    driver: kubernetes
    kubeconfig: admin.conf
    context: dc1
    etcd: stacked
    create: {endpoint: "api.example:6443", config: kubeadm.yaml, then: [{run: kubectl apply -f /root/cni.yaml}]}
    drain: {delete_emptydir: true, delete_unowned: false, skip_wait: true}
    data_dir: /etc/kubernetes
    join: "true"
    reset: "true"
  stacked: {driver: etcd, tls: {ca: etcd-ca.crt, cert: etcd.crt, key: etcd.key}}
  own: {driver: script, members: "true", join: "true", leave: "true", drain: "true", undrain: "true", start: "true", stop: "true", min_members: 1}
pools:
  proxy: {driver: haproxy, on: n1, socket: /run/admin.sock, backend: api, port: 80, options: send-proxy}
  names: {driver: hosts, on: n1, file: /etc/api.hosts, name: api.example, ttl: 5s, reload: "true"}
  dns:
    driver: rfc2136
    on: n1
    server: 127.0.0.1:1
    zone: example
    name: api.example
    ttl: 30s
    tsig: {name: key, algorithm: hmac-sha256, secret: dHNpZy1zZWNyZXQ=}
  own: {driver: script, on: n1, list: "true", add: "true", remove: "true", ttl: 0s}
defaults:
  bmc: {user: admin, password: {file: bmc-password}, cipher: 17, privilege: operator, kg: bmc-key, previous_password: old-one, ca: ca.pem}
  ssh: {user: root, port: 1, key: id, passphrase: {command: cat phrase}, password: ssh-word, sudo: false, known_hosts: known_hosts, host_keys: accept-new, config: false}
  timeouts: {bmc: 5s, ssh: 15s, power: 2m, boot: 15m, step: 30m, health: 5m, drain: 5m}
groups:
  control: {workflow: base, cluster: main, pools: [proxy, names, dns, own]}
nodes:
  - name: n1
    group: control
    address: 127.0.0.11
    mac: ["52:54:00:00:00:11", "52:54:00:00:01:11"]
    bmc: {address: "redfish://127.0.0.11:1", fingerprint: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
    firmware: uefi
    boot: {via: pxe, secure: true, vlan: 120, bond: 802.3ad}
    disk: {serial: S1, wwn: "0x5000", path: /dev/sda, model: Quick, min_size: 1GB, max_size: 1TB, rotational: false}
    network: network.yaml
    member: {name: n1.example, address: 127.0.0.21, role: voter}
    rack: a1
    slot: 12
    hardware: {serial: 7XK2M93, bios: {LogicalProc: Disabled}, firmware: {BIOS: 1.13.2}}
    labels: {role: control}
    vars: {zone: east, storage: {range: 127.0.1.1}}
    bootstrap: false
    absent: false
  - {name: n2, address: 127.0.0.12, bmc: {address: "redfish://127.0.0.12:1", insecure: true, console: ipmi}, cluster: apps, needs: [n1]}
  - {name: n3, address: 127.0.0.13, cluster: own}
  - name: n4
    address: 127.0.0.14
    disk:
      mirror:
        - {serial: S2, wwn: "0x5001", path: /dev/sda, model: Quick, min_size: 1GB, max_size: 1TB, rotational: false}
        - {serial: S3}
