# Three Consul servers and two clients, through the script driver. The machines accept your SSH key, and have
# consul on their PATH. Consul runs as the login, from ~/consul; with a systemd unit, start and stop are systemctl.
# Before real use, add Consul's gossip key, TLS and ACLs to agent.hcl.
#
#   export BMC_PASSWORD=... RACKHAND_INVENTORY=examples/consul.yaml
#   rackhand trust --all
#   rackhand apply
version: 1
name: dc1

groups:
  servers: {workflow: consul, cluster: dc1}
  clients: {workflow: consul, cluster: dc1, member: {role: worker}}

workflows:
  consul:
    provision:
      - name: configure consul
        run: |
          set -e
          consul version
          mkdir -p consul
          cat >consul/agent.hcl <<END
          data_dir = "consul/data"
          pid_file = "consul/pid"
          addresses { http = "unix://consul/http.sock", dns = "$RACKHAND_ADDRESS" }
          disable_update_check = true
          performance { raft_multiplier = 1 }
          # rackhand says who is in, so a reboot must not remove a member.
          leave_on_terminate = false
          autopilot { cleanup_dead_servers = false, server_stabilization_time = "1s" }
          END

clusters:
  dc1:
    driver: script
    # A server is up once it is alive and has its vote. With no leader, this fails.
    members: |
      test -d consul/data || exit 0
      export CONSUL_HTTP_ADDR=unix://consul/http.sock
      raft=$(consul operator raft list-peers) && gossip=$(consul members) || exit
      printf '%s\n' "$raft" - "$gossip" | awk '
        $0 == "-" { gossip = 1; next }
        $2 == "ID" || $2 == "Address" { next }
        !gossip { state[$1] = $4; votes[$1] = $5; next }
        $3 != "alive" && $3 != "failed" && !($1 in state) { next }
        $4 == "client" { print $1, $2, ($3 == "alive" ? "up" : "down"), "worker"; next }
        { print $1, $2, ($3 == "alive" && votes[$1] == "true" ? "up" : "down"), "voter", (state[$1] == "leader" ? "leader" : "") }'
    # Only the first node, which has no peers, may elect itself, and only this once.
    join: |
      set -e
      flock -n consul/lock true || { kill "$(cat consul/pid)"; flock -w 30 consul/lock true; }
      if test -d consul/data; then mv consul/data "$(mktemp -d consul/old.XXXXXX)"; fi
      {
        echo "node_name = \"$RACKHAND_MEMBER\""
        echo "bind_addr = \"$RACKHAND_MEMBER_ADDRESS\""
        echo "datacenter = \"$RACKHAND_CLUSTER\""
        if test "$RACKHAND_ROLE" = voter; then echo "server = true"; fi
      } >consul/member.hcl
      if test -z "$RACKHAND_PEERS"; then set -- -bootstrap; fi
      for peer in $RACKHAND_PEERS; do set -- "$@" -retry-join "$peer"; done
      nohup flock -n consul/lock consul agent -config-dir consul "$@" >>consul/log 2>&1 &
    leave: |
      export CONSUL_HTTP_ADDR=unix://consul/http.sock
      if test "$RACKHAND_LOCAL"; then consul leave; else consul force-leave "$RACKHAND_MEMBER"; fi
    start: |
      for peer in $RACKHAND_PEERS; do set -- "$@" -retry-join "$peer"; done
      nohup flock -n consul/lock consul agent -config-dir consul "$@" >>consul/log 2>&1 &
    stop: |
      flock -n consul/lock true || { kill "$(cat consul/pid)"; flock -w 30 consul/lock true; }
    drain: consul maint -http-addr unix://consul/http.sock -enable -reason rackhand
    undrain: consul maint -http-addr unix://consul/http.sock -disable

defaults:
  bmc: {user: admin, password: {env: BMC_PASSWORD}}
  ssh: {user: consul}

nodes:
  - {name: "s[1-3]", group: servers, address: "192.0.2.[11-13]", bmc: "198.51.100.[11-13]"}
  - {name: "c[1-2]", group: clients, address: "192.0.2.[21-22]", bmc: "198.51.100.[21-22]"}
