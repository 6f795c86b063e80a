apiVersion: v1
kind: Secret
metadata: {name: login, namespace: other}
stringData: {username: wrong, password: sesame-wrong}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: metal}
data: {username: b3Bz, password: c2VzYW1lLTE=}
---
apiVersion: bmc.tinkerbell.org/v1alpha1
kind: Machine
metadata: {name: t1-bmc, namespace: metal}
spec:
  connection:
    host: 198.51.100.1
    port: 623
    insecureTLS: true
    authSecretRef: {name: login}
    providerOptions: {preferredOrder: [gofish, ipmitool]}
---
apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata: {name: t1, namespace: metal}
spec:
  bmcRef: {kind: Machine, name: t1-bmc}
  disks: [{device: /dev/sdb}, {device: /dev/sdc}]
  interfaces:
    - {dhcp: {mac: "52:54:00:00:01:01", ip: {address: 203.0.113.1}}, netboot: {allowPXE: false}}
    - {dhcp: {mac: "52:54:00:00:00:01", uefi: false, ip: {address: 192.0.2.1}}, netboot: {allowPXE: true}}
---
apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata: {name: t2, namespace: metal}
spec: {bmcRef: {kind: Machine, name: gone}}
---
apiVersion: tinkerbell.org/v1alpha2
kind: Hardware
metadata: {name: t3, namespace: metal}
spec:
  bmc:
    bootMode: UEFI
    connection:
      host: 198.51.100.3
      port: 0
      credentialsRef: {name: login, namespace: metal}
      providerOptions: {ipmitool: {port: 6233, cipherSuite: "17"}}
  networkInterfaces:
    "52:54:00:00:00:03": {ipam: {ipv4: {address: 192.0.2.3, gateway: 192.0.2.254}}}
