# Six agents for a k3s server that is running already.
#
# From the server, copy /etc/rancher/k3s/k3s.yaml and /var/lib/rancher/k3s/server/agent-token to k3s/pki beside
# this file. In k3s.yaml, put the server's address in place of 127.0.0.1: the agents are given that URL. Then:
#
#   export BMC_PASSWORD=... RACKHAND_INVENTORY=examples/k3s.yaml
#   rackhand trust --all
#   rackhand apply
version: 1
name: edge

defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
  ssh: {user: root}
  vars: {k3s_channel: v1.34}

nodes:
  - {name: "agent[1-6]", address: "192.0.2.[101-106]", bmc: "198.51.100.[101-106]", workflow: agent, cluster: apps}

clusters:
  apps:
    driver: kubernetes
    kubeconfig: k3s/pki/k3s.yaml
    data_dir: /var/lib/rancher/k3s
    drain: {delete_emptydir: true}
    # k3s's own token has the hash of the server's CA in it, so that one is used, and not KUBE_TOKEN.
    join: |
      set -e
      printf '%s\n' "server: $KUBE_SERVER" "token-file: /etc/rancher/k3s/token" \
        "node-name: $KUBE_NODE_NAME" "node-ip: $KUBE_NODE_ADDRESS" >/etc/rancher/k3s/config.yaml
      systemctl enable k3s-agent
      systemctl restart --no-block k3s-agent
    # Stopping the unit would leave the pods running.
    reset: |
      set -e
      if command -v k3s-killall.sh >/dev/null; then
        systemctl disable k3s-agent
        k3s-killall.sh
      fi
      rm -rf "$KUBE_DATA_DIR/agent" /etc/rancher/node

workflows:
  agent:
    provision:
      - name: install k3s
        retries: 2
        run: |
          set -e
          mkdir -p /etc/rancher/k3s
          curl -fsSL -o /root/install-k3s.sh https://get.k3s.io
          INSTALL_K3S_CHANNEL=$RACKHAND_VAR_K3S_CHANNEL INSTALL_K3S_SKIP_ENABLE=true sh /root/install-k3s.sh agent
      - upload: {from: k3s/pki/agent-token, to: /etc/rancher/k3s/token, mode: "0600"}
    teardown:
      - name: remove k3s
        run: if command -v k3s-agent-uninstall.sh >/dev/null; then k3s-agent-uninstall.sh; fi
