# kubeadm's own configuration. rackhand adds the endpoint, the version, and the node's name and address.
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
networking:
  podSubnet: 10.244.0.0/16 # what Flannel's manifest expects
