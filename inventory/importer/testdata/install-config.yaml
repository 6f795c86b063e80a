apiVersion: v1
networking: {machineNetwork: [{cidr: 192.0.2.0/24}]}
platform:
  baremetal:
    hosts:
      - name: o1
        role: master
        bootMACAddress: 52:54:00:00:00:01
        bmc: &login {address: "libvirt://198.51.100.1:6230", username: ops, password: sesame-1}
        networkConfig:
          interfaces:
            - {name: eno1, ipv4: {address: [{ip: 203.0.113.1}]}}
            - {name: eno2, ipv4: {address: [{ip: 192.0.2.1}]}}
      - name: o2
        role: worker
        bootMACAddress: 52:54:00:00:00:02
        bmc: {<<: *login, address: "ipmi://198.51.100.1:6231"}
pullSecret: '{"auths": "sesame-pull"}'
