# Alert rules for rackhand's metrics. Change the waits and severities to suit the site.
groups:
  - name: rackhand-clusters
    rules:
      - alert: RackhandClusterDown
        expr: rackhand_cluster_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Cluster {{ $labels.cluster }} doesn't answer."
      - alert: RackhandClusterWithoutQuorum
        expr: rackhand_cluster_healthy_voters < rackhand_cluster_quorum
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Cluster {{ $labels.cluster }} has too few healthy voters."
      # A cluster of one or two never has a margin, and a rolling reboot uses it up for a while.
      - alert: RackhandClusterCanLoseNoVoter
        expr: rackhand_cluster_can_lose == 0 and rackhand_cluster_voters > rackhand_cluster_quorum
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.cluster }} can lose no more voters."
      - alert: RackhandClusterHasUnknownMember
        expr: rackhand_cluster_unknown_members > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Cluster {{ $labels.cluster }} has a member that isn't in the inventory."
      - alert: RackhandCertificateExpiresSoon
        expr: rackhand_cluster_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} certificate at {{ $labels.where }} has less than 30 days left."
      - alert: RackhandCertificateExpiresNow
        expr: rackhand_cluster_certificate_expiry_timestamp_seconds - time() < 3 * 86400
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.kind }} certificate at {{ $labels.where }} has less than 3 days left."
      - alert: RackhandPoolDown
        expr: rackhand_pool_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} doesn't answer."

  - name: rackhand-nodes
    rules:
      # One alert for the three states, so that a node that moves between them doesn't start the wait again.
      - alert: RackhandNodeInTrouble
        expr: sum without (state) (rackhand_node_state{state=~"unhealthy|error|interrupted"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} is unhealthy, in error or interrupted. Run: rackhand status {{ $labels.node }}"
      # "rackhand events NODE --ack" ends this one.
      - alert: RackhandHardwareAlert
        expr: rackhand_node_alerts > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} has a hardware alert. Run: rackhand status {{ $labels.node }}"
      - alert: RackhandSensorWarning
        expr: rackhand_sensor_state == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sensor }} of {{ $labels.node }} is past its warning limit."
      - alert: RackhandBMCDown
        expr: rackhand_node_bmc_up == 0 unless ignoring (state) rackhand_node_state{state="retired"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The BMC of {{ $labels.node }} doesn't answer, or refuses the login."
      - alert: RackhandNodeDrift
        expr: rackhand_node_drift > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has {{ $labels.kind }} drift."

  - name: rackhand-itself
    rules:
      # The second line is for metrics --out, whose file stays when rackhand stops writing it. The third finds one
      # rackhand of several that has gone, for a day.
      - alert: RackhandMetricsMissing
        expr: >-
          absent(rackhand_metrics_timestamp_seconds)
          or time() - rackhand_metrics_timestamp_seconds > 900
          or (max_over_time(rackhand_metrics_timestamp_seconds[1d]) unless rackhand_metrics_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "rackhand's metrics are missing or old, so its other alerts can't fire."
      - alert: RackhandReadingStale
        expr: rackhand_node_reading_age_seconds > 1800 unless ignoring (reading) rackhand_node_bmc_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.reading }} reading of {{ $labels.node }} is over 30 minutes old."
      # A reading that has never worked has no age.
      - alert: RackhandReadingFails
        expr: (rackhand_node_hardware_up == 0 or rackhand_node_settings_up == 0) and rackhand_node_bmc_up == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The sensors, events or settings of {{ $labels.node }} can't be read, so its alerts may be missed."
      - alert: RackhandInventoryBroken
        expr: rackhand_inventory_valid == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "An edit has broken the inventory {{ $labels.inventory }}. Run: rackhand validate"
      - alert: RackhandStoreDown
        expr: rackhand_store_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "rackhand can't read its store, so no node's state is known."
      # Remove this one if rackhand only watches, and has built or adopted no node.
      - alert: RackhandStoreEmpty
        expr: rackhand_store_created == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "rackhand's store is empty, so a dead node reads as new. Is it the store that apply uses?"
      - alert: RackhandJumpHostDown
        expr: rackhand_jump_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "rackhand can't reach its jump host, so its readings are not live."
