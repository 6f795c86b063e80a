site: dc1
servers:
  s1: {ServiceTag: S1, MainMACAddress: "00:00:5e:00:53:01", ip: 192.0.2.1, ip_ilo: 198.51.100.1, ilo_pass: sesame}
  s2: {hostname: w2, ip: 192.0.2.2, tags: [a, b], cores: 8}
  spare: {cores: 8}
