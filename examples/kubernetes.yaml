# A cluster that kubeadm made, with etcd stacked on three control-plane nodes, and six workers.
# The machines run Debian, accept your SSH key, and have the apt source of your Kubernetes release.
#
# From a control-plane node, copy /etc/kubernetes/pki to kubernetes/pki beside this file, and admin.conf into that. Then:
#
#   export BMC_PASSWORD=... RACKHAND_INVENTORY=examples/kubernetes.yaml
#   rackhand trust --all
#   rackhand adopt cp1        # and any other node that is a member already
#   rackhand --plan
#   rackhand apply
version: 1
name: dc1

defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
  ssh: {user: root}
  timeouts: {health: 10m, drain: 10m}

groups:
  control: {workflow: control, cluster: apps, member: {role: control-plane}}
  workers: {workflow: worker, cluster: apps}

nodes:
  - {name: "cp[1-3]", group: control, address: "192.0.2.[11-13]", bmc: "198.51.100.[11-13]"}
  - {name: "w[01-06]", group: workers, address: "192.0.2.[101-106]", bmc: "198.51.100.[101-106]"}

clusters:
  apps:
    driver: kubernetes
    kubeconfig: kubernetes/pki/admin.conf
    etcd: main
    drain: {delete_emptydir: true}
  main:
    driver: etcd
    tls:
      ca: kubernetes/pki/etcd/ca.crt
      cert: kubernetes/pki/apiserver-etcd-client.crt
      key: kubernetes/pki/apiserver-etcd-client.key

workflows:
  worker:
    requires: {cpus: 2, memory: 2GiB}
    provision:
      - &install
        name: install kubeadm
        retries: 2
        run: |
          set -e
          # The kubelet doesn't start with swap on.
          swapoff -a
          sed -i -E 's/^([^#[:space:]]+[[:space:]]+[^[:space:]]+[[:space:]]+swap[[:space:]])/#\1/' /etc/fstab
          systemctl mask swap.target
          apt-get update
          DEBIAN_FRONTEND=noninteractive apt-get install -y containerd kubelet kubeadm
          containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/' >/etc/containerd/config.toml
          systemctl restart containerd
          echo br_netfilter >/etc/modules-load.d/kubernetes.conf
          modprobe br_netfilter
          echo net.ipv4.ip_forward=1 >/etc/sysctl.d/kubernetes.conf
          sysctl -p /etc/sysctl.d/kubernetes.conf
          systemctl enable kubelet
    health:
      - unit: containerd

  control:
    requires: {cpus: 2, memory: 2GiB}
    provision:
      - *install
      # What a control plane shares. The default join copies it from here.
      - run: install -d -m 700 /etc/kubernetes-pki /etc/kubernetes-pki/etcd
      - upload: {from: kubernetes/pki/ca.crt, to: /etc/kubernetes-pki/ca.crt}
      - upload: {from: kubernetes/pki/ca.key, to: /etc/kubernetes-pki/ca.key, mode: "0600"}
      - upload: {from: kubernetes/pki/sa.pub, to: /etc/kubernetes-pki/sa.pub}
      - upload: {from: kubernetes/pki/sa.key, to: /etc/kubernetes-pki/sa.key, mode: "0600"}
      - upload: {from: kubernetes/pki/front-proxy-ca.crt, to: /etc/kubernetes-pki/front-proxy-ca.crt}
      - upload: {from: kubernetes/pki/front-proxy-ca.key, to: /etc/kubernetes-pki/front-proxy-ca.key, mode: "0600"}
      - upload: {from: kubernetes/pki/etcd/ca.crt, to: /etc/kubernetes-pki/etcd/ca.crt}
      - upload: {from: kubernetes/pki/etcd/ca.key, to: /etc/kubernetes-pki/etcd/ca.key, mode: "0600"}
    health:
      - unit: containerd
    teardown:
      - name: remove the shared keys
        run: rm -rf /etc/kubernetes-pki
