# Runs an Ansible playbook in waves. rackhand takes each node out of service, runs ansible-playbook on this machine
# for that node alone, checks the node's health, and puts it back. A playbook that fails stops the later waves.
#
# Both programs take the user, port, key and jump host from ~/.ssh/config, so say those there and not here:
#
#   Host 192.0.2.*
#     User deploy
#
#   export RACKHAND_INVENTORY=examples/ansible.yaml
#   rackhand trust --all
#   rackhand apply
#   rackhand run playbook --all --canary 1 --max-unavailable 2
version: 1
name: dc1

tasks:
  playbook:
    steps:
      # The comma makes a list of one host. The playbook reads the node's variables from the environment,
      # since Ansible would split what is given with -e into words, and run any {{ }} in it.
      - name: ansible-playbook
        local: ansible-playbook --inventory "$RACKHAND_ADDRESS," ansible/site.yml
        timeout: 30m

workflows:
  web:
    health:
      - name: the home folder has room
        run: test "$(df --output=avail . | tr -dc 0-9)" -gt 1024

defaults:
  ssh: {config: true}
  vars: {contact: "Operations <ops@dc1.example>"}

nodes:
  - {name: "web[1-4]", workflow: web, address: "192.0.2.[11-14]"}
