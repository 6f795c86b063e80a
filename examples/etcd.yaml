# Three etcd voters with TLS, and six workers, on machines that already run Debian and accept your SSH key.
#
#   sh examples/etcd/make-certs.sh 192.0.2.11 192.0.2.12 192.0.2.13
#   export BMC_PASSWORD=... RACKHAND_INVENTORY=examples/etcd.yaml
#   rackhand power on --all
#   rackhand trust --all
#   rackhand --plan
#   rackhand apply
version: 1
name: dc1

defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
  ssh: {user: root}
  vars: {site: east}

groups:
  control: {workflow: voter, cluster: main, labels: {role: control}}
  workers: {workflow: worker, labels: {role: worker}, needs: ["cp[1-3]"]}

nodes:
  - {name: cp1, group: control, rack: a1, address: 192.0.2.11, bmc: 198.51.100.11}
  - {name: cp2, group: control, rack: a2, address: 192.0.2.12, bmc: 198.51.100.12}
  - {name: cp3, group: control, rack: a3, address: 192.0.2.13, bmc: 198.51.100.13}
  - name: w[01-06]
    group: workers
    rack: b1
    address: 192.0.2.[101-106]
    bmc: 198.51.100.[101-106]

clusters:
  main:
    driver: etcd
    tls: {ca: etcd/pki/ca.crt, cert: etcd/pki/client.crt, key: etcd/pki/client.key}

workflows:
  voter:
    requires: {cpus: 2, memory: 2GiB}
    provision:
      - &motd
        upload: {from: etcd/motd.tmpl, to: /etc/motd, template: true}
      # Left to itself, the package would start a cluster of one. rackhand starts etcd when the node joins.
      - name: install etcd
        retries: 2
        run: |
          set -e
          if ! dpkg-query -W -f '${Status}' etcd-server 2>/dev/null | grep -q 'ok installed'; then
            systemctl mask etcd
            apt-get update
            DEBIAN_FRONTEND=noninteractive apt-get install -y etcd-server etcd-client
          fi
          systemctl unmask etcd
          mkdir -p /etc/etcd/pki /etc/systemd/system/etcd.service.d
      - upload: {from: etcd/pki/ca.crt, to: /etc/etcd/pki/ca.crt}
      - upload: {from: etcd/pki/member.crt, to: /etc/etcd/pki/member.crt}
      - upload: {from: etcd/pki/member.key, to: /etc/etcd/pki/member.key, mode: "0600"}
      - upload: {from: etcd/tls.conf, to: /etc/systemd/system/etcd.service.d/tls.conf}
      - name: give etcd its key
        run: chown etcd /etc/etcd/pki/member.key && systemctl daemon-reload
    health:
      - unit: etcd
    teardown:
      - name: remove etcd's key
        run: rm -f /etc/etcd/pki/member.key

  worker:
    provision:
      - *motd
    health:
      - name: root disk has room
        run: test "$(df --output=pcent / | tr -dc 0-9)" -lt 90
