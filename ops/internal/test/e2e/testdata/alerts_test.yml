# For "promtool test rules". Each rule has series for which it must fire, and some for which it must not.
rule_files: [../../../../../examples/monitoring/alerts.yml]
evaluation_interval: 5m

tests:
  - interval: 5m
    input_series:
      - {series: 'rackhand_cluster_up{cluster="gone"}', values: 0x80}
      - {series: 'rackhand_cluster_up{cluster="thin"}', values: 1x80}
      - {series: 'rackhand_cluster_voters{cluster="thin"}', values: 3x80}
      - {series: 'rackhand_cluster_healthy_voters{cluster="thin"}', values: 2x80}
      - {series: 'rackhand_cluster_quorum{cluster="thin"}', values: 2x80}
      - {series: 'rackhand_cluster_can_lose{cluster="thin"}', values: 0x80}
      - {series: 'rackhand_cluster_unknown_members{cluster="thin"}', values: 1x80}
      - {series: 'rackhand_cluster_voters{cluster="single"}', values: 1x80}
      - {series: 'rackhand_cluster_quorum{cluster="single"}', values: 1x80}
      - {series: 'rackhand_cluster_can_lose{cluster="single"}', values: 0x80}
      - {series: 'rackhand_cluster_unknown_members{cluster="single"}', values: 0x80}
      - {series: 'rackhand_cluster_healthy_voters{cluster="split"}', values: 1x80}
      - {series: 'rackhand_cluster_quorum{cluster="split"}', values: 2x80}
      - {series: 'rackhand_cluster_certificate_expiry_timestamp_seconds{where="day"}', values: 86400x80}
      - {series: 'rackhand_cluster_certificate_expiry_timestamp_seconds{where="week"}', values: 604800x80}
      - {series: 'rackhand_cluster_certificate_expiry_timestamp_seconds{where="year"}', values: 31536000x80}
      - {series: 'rackhand_pool_up{pool="api"}', values: 0x80}
      - {series: 'rackhand_node_state{node="sick",state="unhealthy"}', values: 1x77 0x2}
      - {series: 'rackhand_node_state{node="sick",state="error"}', values: 0x77 1x2}
      - {series: 'rackhand_node_state{node="sick",state="retired"}', values: 0x80}
      - {series: 'rackhand_node_state{node="old",state="error"}', values: 0x80}
      - {series: 'rackhand_node_state{node="old",state="retired"}', values: 1x80}
      - {series: 'rackhand_node_bmc_up{node="sick"}', values: 0x80}
      - {series: 'rackhand_node_bmc_up{node="old"}', values: 0x80}
      - {series: 'rackhand_node_bmc_up{node="hot"}', values: 1x80}
      - {series: 'rackhand_node_alerts{node="hot"}', values: 1x80}
      - {series: 'rackhand_node_alerts{node="old"}', values: 0x80}
      - {series: 'rackhand_sensor_state{node="hot",sensor="Inlet"}', values: 1x80}
      - {series: 'rackhand_sensor_state{node="hot",sensor="Fan"}', values: 0x80}
      - {series: 'rackhand_node_drift{node="hot",kind="bios"}', values: 2x80}
      - {series: 'rackhand_node_drift{node="sick",kind="bios"}', values: 0x70 1x9}
      - {series: 'rackhand_node_reading_age_seconds{node="hot",reading="sensors"}', values: 0+300x80}
      - {series: 'rackhand_node_reading_age_seconds{node="hot",reading="state"}', values: 2x80}
      - {series: 'rackhand_node_reading_age_seconds{node="sick",reading="sensors"}', values: 0+300x80}
      - {series: 'rackhand_metrics_timestamp_seconds{job="live"}', values: 0+300x80}
      - {series: 'rackhand_metrics_timestamp_seconds{job="file"}', values: 0x80}
      - {series: 'rackhand_metrics_timestamp_seconds{job="dead"}', values: 0+300x20}
      - {series: 'rackhand_node_hardware_up{node="hot"}', values: 0x80}
      - {series: 'rackhand_node_hardware_up{node="sick"}', values: 0x80}
      - {series: 'rackhand_node_hardware_up{node="locked"}', values: 1x80}
      - {series: 'rackhand_node_settings_up{node="hot"}', values: 0x80}
      - {series: 'rackhand_node_settings_up{node="locked"}', values: 0x80}
      - {series: 'rackhand_node_bmc_up{node="locked"}', values: 1x80}
      - {series: 'rackhand_store_created{job="file"}', values: 0x80}
      - {series: 'rackhand_store_created{job="live"}', values: 1x80}
      - {series: 'rackhand_inventory_valid{inventory="dc1"}', values: 0x80}
      - {series: rackhand_store_up, values: 0x80}
      - {series: rackhand_jump_up, values: 0x80}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 390m
        exp_samples:
          - {value: 1, labels: '{alertname="RackhandClusterDown",cluster="gone"}'}
          - {value: 1, labels: '{alertname="RackhandClusterWithoutQuorum",cluster="split"}'}
          - {value: 1, labels: '{alertname="RackhandClusterCanLoseNoVoter",cluster="thin"}'}
          - {value: 1, labels: '{alertname="RackhandClusterHasUnknownMember",cluster="thin"}'}
          - {value: 1, labels: '{alertname="RackhandCertificateExpiresSoon",where="day"}'}
          - {value: 1, labels: '{alertname="RackhandCertificateExpiresSoon",where="week"}'}
          - {value: 1, labels: '{alertname="RackhandCertificateExpiresNow",where="day"}'}
          - {value: 1, labels: '{alertname="RackhandPoolDown",pool="api"}'}
          - {value: 1, labels: '{alertname="RackhandNodeInTrouble",node="sick"}'}
          - {value: 1, labels: '{alertname="RackhandHardwareAlert",node="hot"}'}
          - {value: 1, labels: '{alertname="RackhandSensorWarning",node="hot",sensor="Inlet"}'}
          - {value: 1, labels: '{alertname="RackhandBMCDown",node="sick"}'}
          - {value: 1, labels: '{alertname="RackhandNodeDrift",node="hot",kind="bios"}'}
          - {value: 1, labels: '{alertname="RackhandMetricsMissing",job="file"}'}
          - {value: 1, labels: '{alertname="RackhandMetricsMissing",job="dead"}'}
          - {value: 1, labels: '{alertname="RackhandReadingFails",node="hot"}'}
          - {value: 1, labels: '{alertname="RackhandReadingFails",node="locked"}'}
          - {value: 1, labels: '{alertname="RackhandStoreEmpty",job="file"}'}
          - {value: 1, labels: '{alertname="RackhandReadingStale",node="hot",reading="sensors"}'}
          - {value: 1, labels: '{alertname="RackhandInventoryBroken",inventory="dc1"}'}
          - {value: 1, labels: '{alertname="RackhandStoreDown"}'}
          - {value: 1, labels: '{alertname="RackhandJumpHostDown"}'}

  - interval: 5m
    input_series: []
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="RackhandMetricsMissing"}'}
