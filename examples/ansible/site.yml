# The playbook of ../ansible.yaml. It leaves a note in the login's home; put your own roles in its place.
- name: Configure one node
  hosts: all
  gather_facts: false
  vars:
    # Ansible never runs what a lookup returns as a template. "string" keeps text such as [1] from becoming a list.
    node: "{{ lookup('env', 'RACKHAND_NODE') | string }}"
    contact: "{{ lookup('env', 'RACKHAND_VAR_CONTACT') | string }}"
  tasks:
    - name: Require a contact
      ansible.builtin.assert:
        that: contact | length > 0
        fail_msg: Set vars.contact in rackhand's inventory
        quiet: true

    - name: Say who looks after the node
      ansible.builtin.copy:
        dest: ~/CONTACT
        content: "{{ node }} is looked after by {{ contact }}\n"
        mode: "0644"
