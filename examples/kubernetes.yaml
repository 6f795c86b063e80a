# Creates a Kubernetes cluster with kubeadm: etcd stacked on three control-plane nodes, and six workers.
# The machines run Debian, accept your SSH key, and have Kubernetes' apt source in
# /etc/apt/sources.list.d/kubernetes.list. This machine is 192.0.2.1, and runs HAProxy with kubernetes/haproxy.cfg.
#
#   export BMC_PASSWORD=... RACKHAND_INVENTORY=examples/kubernetes.yaml
#   rackhand trust --all
#   rackhand --plan
#   rackhand apply          # also writes kubernetes/pki/admin.conf, for kubectl
#
# docs/kubernetes.md says how to use the tasks.
version: 1
name: dc1

defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
  ssh: {user: root}
  timeouts: {health: 10m, drain: 10m}
  vars:
    kubernetes: 1.33.4 # what new nodes get, and what the upgrade tasks go to
    upgrade_etcd: "true"
    cni: https://github.com/flannel-io/flannel/releases/download/v0.27.4/kube-flannel.yml

groups:
  control: {workflow: node, cluster: apps, member: {role: control-plane}, pools: [api]}
  workers: {workflow: node, cluster: apps}

nodes:
  - {name: "cp[1-3]", group: control, address: "192.0.2.[11-13]", bmc: "198.51.100.[11-13]"}
  - {name: "w[01-06]", group: workers, address: "192.0.2.[21-26]", bmc: "198.51.100.[21-26]"}

pools:
  api: {driver: haproxy, socket: /run/haproxy/admin.sock, backend: api, port: 6443}

clusters:
  apps:
    driver: kubernetes
    kubeconfig: kubernetes/pki/admin.conf
    etcd: main
    drain: {delete_emptydir: true}
    create:
      endpoint: 192.0.2.1:6443
      config: kubernetes/kubeadm.yaml
      then:
        - name: install the pod network
          run: kubectl --kubeconfig /etc/kubernetes/admin.conf apply -f "$RACKHAND_VAR_CNI"
          retries: 2
  main:
    driver: etcd
    tls:
      ca: kubernetes/pki/etcd-ca.crt
      cert: kubernetes/pki/etcd-client.crt
      key: kubernetes/pki/etcd-client.key

workflows:
  node:
    requires: {cpus: 2, memory: 2GiB}
    provision:
      - {name: prepare the system, script: kubernetes/prepare.sh, retries: 2}
      - {name: install kubeadm, script: kubernetes/install-kubeadm.sh, retries: 2}
      - {name: install the kubelet, script: kubernetes/install-kubelet.sh, retries: 2}
    health:
      - unit: containerd

tasks:
  # rackhand run renew-certificates -l group=control
  renew-certificates:
    drain: false # no workload stops
    steps:
      - {name: renew and restart, script: kubernetes/renew.sh}

  # Raise vars.kubernetes, and then: rackhand run upgrade-control-plane -l group=control
  upgrade-control-plane:
    drain: false # kubeadm needs the endpoint, and no workload stops
    steps:
      - {name: check the versions, script: kubernetes/check-upgrade.sh}
      - {name: install kubeadm, script: kubernetes/install-kubeadm.sh, retries: 2}
      - {name: upgrade the control plane, script: kubernetes/upgrade-control-plane.sh, timeout: 30m}

  # After that: rackhand run upgrade-kubelets --all
  upgrade-kubelets:
    order: voters-first
    steps:
      - {name: check the versions, script: kubernetes/check-kubelet.sh}
      - {name: install kubeadm, script: kubernetes/install-kubeadm.sh, retries: 2}
      - name: upgrade a worker's configuration
        when: test ! -e /etc/kubernetes/manifests/kube-apiserver.yaml
        run: kubeadm upgrade node
      - {name: install the kubelet, script: kubernetes/install-kubelet.sh, retries: 2}
      - {name: restart the kubelet, script: kubernetes/restart-kubelet.sh}
