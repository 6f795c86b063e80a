groups:
  control: {workflow: control, cluster: main, labels: {role: control}}
  workers: {workflow: base, labels: {role: worker}}

workflows:
  base:
    provision:
      - &packages
        name: install packages
        run: |
          set -e
          mkdir -p /var/lib/packages
          for package in chrony curl nftables smartmontools; do
            echo "Setting up $package ..."
            sleep 0.3
            touch "/var/lib/packages/$package"
          done
      - &motd
        name: write the message of the day
        upload: {from: motd, to: /etc/motd, mode: "0644"}
      - &register
        name: record the node's name
        run: |
          set -e
          echo "$RACKHAND_NODE $RACKHAND_ADDRESS" >/etc/node
          echo "$RACKHAND_NODE is set up"
    health:
      - &configured {name: configured, run: test -s /etc/motd && test -s /etc/node}
    teardown: &teardown
      - name: remove the configuration
        run: |
          set -e
          rm -rf /etc/motd /etc/node /var/lib/packages
          echo "$RACKHAND_NODE is clean"
  control:
    provision:
      - *packages
      - *motd
      - *register
    health:
      - *configured
      - unit: etcd
    teardown: *teardown

clusters:
  main: {driver: etcd, client_port: 2379, peer_port: 2380}
