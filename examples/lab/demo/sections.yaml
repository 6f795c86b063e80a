defaults:
  vars:
    # Change this and save: every built node shows drift, and apply rolls the change out.
    time_server: time1.example

workflows:
  base:
    configure: &configure
      - name: write chrony.conf
        upload: {from: chrony.conf, to: /etc/chrony.conf, template: true, owner: "root:chrony"}
      - name: check chrony.conf
        run: |
          set -e
          if ! grep -Eq '^server [a-z0-9.-]+ iburst$' /etc/chrony.conf; then
            echo "/etc/chrony.conf names no valid server" >&2
            exit 1
          fi
          sleep 1
          echo "chrony follows $RACKHAND_VAR_TIME_SERVER"
  control:
    configure: *configure

tasks:
  patch:
    steps:
      - name: upgrade the packages
        script: upgrade.sh
      - name: reboot if needed
        reboot: true
        when: test -e /run/reboot-required
