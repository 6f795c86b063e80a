b1:
  driver: ipmi
  ipv4_address: 192.0.2.1
  nics: [{mac: "52:54:00:00:00:01"}, {mac: "52:54:00:00:01:01"}]
  driver_info:
    power: {ipmi_address: 198.51.100.1, ipmi_username: ops, ipmi_password: $sesame$1, ipmi_bridging: "no", ipmi_priv_level: OPERATOR}
b2:
  driver: ipmi
  nics: [{mac: "52:54:00:00:00:02"}]
  driver_info: {ipmi_address: 198.51.100.2, ipmi_username: ops, ipmi_password: $sesame$1, ipmi_bridging: single, ipmi_target_address: "0x82"}
