apiVersion: v1
kind: List
items:
  - apiVersion: metal3.io/v1alpha1
    kind: BareMetalHost
    metadata: {name: m1, labels: {example.net/zone: "01", api-token: sesame-label}}
    spec:
      bootMACAddress: 52:54:00:00:00:01
      bootMode: legacy
      bmc: {address: "idrac-virtualmedia+https://198.51.100.1/redfish/v1/Systems/A", credentialsName: login, disableCertificateVerification: true}
      rootDeviceHints: {serialNumber: 0042, minSizeGigabytes: 400, rotational: false, hctl: "0:0:0:1"}
  - apiVersion: metal3.io/v1alpha1
    kind: BareMetalHost
    metadata: {name: m2}
    spec:
      bootMACAddress: 52:54:00:00:00:02
      bootMode: UEFISecureBoot
      bmc: {address: "redfish://198.51.100.1/redfish/v1/Systems/B", credentialsName: gone}
  - apiVersion: metal3.io/v1alpha1
    kind: BareMetalHost
    metadata: {name: m3}
    spec: {bootMACAddress: 52:54:00:00:00:02, bmc: {address: 198.51.100.3, credentialsName: login}}
  - apiVersion: v1
    kind: Secret
    metadata: {name: login}
    data: {username: b3BzCg==, password: c2VzYW1lLTEK}
