# The test adds this to the example's kubeadm.yaml. Its first keys continue that file's ClusterConfiguration.
# An emulated machine is too slow to keep a lease, or to report in time.
controllerManager:
  extraArgs: [{name: leader-elect, value: "false"}, {name: node-monitor-grace-period, value: 5m}]
scheduler:
  extraArgs: [{name: leader-elect, value: "false"}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
# There are no images of these.
skipPhases: [addon/coredns, addon/kube-proxy]
timeouts: {controlPlaneComponentHealthCheck: 15m, kubeletHealthCheck: 15m, kubernetesAPICall: 5m}
# QEMU emulates one processor at far less cost than two.
nodeRegistration: {ignorePreflightErrors: [NumCPU]}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
timeouts:
  controlPlaneComponentHealthCheck: 15m
  kubeletHealthCheck: 15m
  kubernetesAPICall: 5m
  etcdAPICall: 10m
  tlsBootstrap: 15m
nodeRegistration: {ignorePreflightErrors: [NumCPU]}
