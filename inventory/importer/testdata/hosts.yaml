all:
  vars: {bmc_user: ops, bmc_password: !unsafe "sesame{{1"}
  children:
    a:
      vars: {rack: a, ansible_group_priority: 5}
      hosts:
        y1: {ansible_host: 192.0.2.1, redfish_address: 198.51.100.1, ipmi: }
    b:
      vars: {rack: b}
      hosts:
        y1:
        y2:
          ansible_host: "{{ lookup('dig', 'y2') }}"
          bmc_address: 198.51.100.2
          bmc_password: !vault |
            $ANSIBLE_VAULT;1.1;AES256
            sesame
