# BMCs only: enough for power, boot and identify.
#
#   export BMC_PASSWORD=...
#   rackhand -i examples/minimal.yaml power status --all
defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}

nodes:
  - name: node[01-08]
    bmc: 198.51.100.[11-18]
