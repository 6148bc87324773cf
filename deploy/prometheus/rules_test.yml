# promtool test rules deploy/prometheus/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: an incident fires from its graph's first scrape, once for two replicas, for 15 minutes
    interval: 1m
    input_series:
      - {series: 'oddlink_last_incident_timestamp_seconds{graph="a", instance="1"}', values: _x5 290x30}
      - {series: 'oddlink_last_incident_timestamp_seconds{graph="a", instance="2"}', values: _x5 290x30}
      - {series: 'oddlink_last_incident_timestamp_seconds{graph="b"}', values: 0x35}
    alert_rule_test:
      - {alertname: OddlinkNewIncident, eval_time: 4m}
      - {alertname: OddlinkNewIncident, eval_time: 21m}
      - alertname: OddlinkNewIncident
        eval_time: 5m
        exp_alerts:
          - exp_labels: {graph: a, severity: warning}
            exp_annotations:
              summary: An incident was opened in a in the last 15 minutes.

  - name: a replica is down or not ready, and a restart passes
    interval: 1m
    input_series:
      - {series: 'up{job="oddlink", instance="x"}', values: 1 0 1 1 0x9}
      - {series: 'oddlink_ready{job="oddlink", instance="y"}', values: 1 1 1 1 0x9}
    alert_rule_test:
      - {alertname: OddlinkDown, eval_time: 1m}
      - {alertname: OddlinkDown, eval_time: 3m}
      - alertname: OddlinkDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: oddlink, instance: x, severity: critical}
            exp_annotations:
              summary: x cannot score.
          - exp_labels: {job: oddlink, instance: 'y', severity: critical}
            exp_annotations:
              summary: y cannot score.

  - name: a feed is silent only if no replica hears from it
    interval: 1m
    input_series:
      - {series: 'oddlink_last_edge_timestamp_seconds{graph="a"}', values: 60x40}
      - {series: 'oddlink_last_edge_timestamp_seconds{graph="b", instance="1"}', values: 0x40}
      - {series: 'oddlink_last_edge_timestamp_seconds{graph="b", instance="2"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: OddlinkSilentFeed, eval_time: 30m}
      - alertname: OddlinkSilentFeed
        eval_time: 32m
        exp_alerts:
          - exp_labels: {graph: a, severity: warning}
            exp_annotations:
              summary: Nothing has reached a for 30 minutes.

  - name: logs come, and no logon
    interval: 1m
    input_series:
      - {series: 'oddlink_log_records_since_logon{graph="a"}', values: 0+600x20}
      - {series: 'oddlink_log_records_since_logon{graph="b"}', values: 40x20}
    alert_rule_test:
      - {alertname: OddlinkFeedWithoutLogons, eval_time: 10m}
      - alertname: OddlinkFeedWithoutLogons
        eval_time: 13m
        exp_alerts:
          - exp_labels: {graph: a, severity: warning}
            exp_annotations:
              summary: The logs sent to a hold no logon that can be used.

  - name: rejects count against what is accepted, even if that is nothing
    interval: 1m
    input_series:
      - {series: 'oddlink_rejects_total{graph="a", cause="time"}', values: 0+20x20}
      - {series: 'oddlink_edges_total{graph="a"}', values: 0x20}
      - {series: 'oddlink_rejects_total{graph="b", cause="time"}', values: 0+20x20}
      - {series: 'oddlink_edges_total{graph="b"}', values: 0+1000x20}
    alert_rule_test:
      - {alertname: OddlinkManyRejects, eval_time: 3m}
      - alertname: OddlinkManyRejects
        eval_time: 15m
        exp_alerts:
          - exp_labels: {graph: a, severity: warning}
            exp_annotations:
              summary: a rejects more than one row for every twenty that it accepts.

  - name: overload lasts, and one burst passes
    interval: 1m
    input_series:
      - {series: 'oddlink_requests_total{instance="x", status="429"}', values: 0+5x20}
      - {series: 'oddlink_requests_total{instance="z", status="429"}', values: 0 500x20}
    alert_rule_test:
      - {alertname: OddlinkOverloaded, eval_time: 8m}
      - alertname: OddlinkOverloaded
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: x, severity: warning}
            exp_annotations:
              summary: x keeps turning requests away.

  - name: a checkpoint is stale
    interval: 1m
    input_series:
      - {series: 'oddlink_checkpoint_age_seconds{graph="a"}', values: 0+60x10}
      - {series: 'oddlink_checkpoint_age_seconds{graph="b"}', values: 4x10}
    alert_rule_test:
      - {alertname: OddlinkStaleCheckpoint, eval_time: 6m}
      - alertname: OddlinkStaleCheckpoint
        eval_time: 9m
        exp_alerts:
          - exp_labels: {graph: a, severity: warning}
            exp_annotations:
              summary: No checkpoint of a has been stored for 5 minutes.

  - name: the store fails, and one lost connection passes
    interval: 1m
    input_series:
      - {series: 'oddlink_store_errors_total{instance="x"}', values: 0 0 0 1x6 20 40}
    alert_rule_test:
      - {alertname: OddlinkStoreErrors, eval_time: 7m}
      - alertname: OddlinkStoreErrors
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: x, severity: critical}
            exp_annotations:
              summary: Calls from x to its store fail.

  - name: the store is not durable
    interval: 1m
    input_series:
      - {series: 'oddlink_store_persistent', values: 1x9 0x9}
    alert_rule_test:
      - {alertname: OddlinkStoreNotDurable, eval_time: 9m}
      - alertname: OddlinkStoreNotDurable
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A crash of Redis would lose edges.

  - name: the store fills up
    interval: 1m
    input_series:
      - {series: 'oddlink_store_fullness', values: 0.7x9 0.9x9}
    alert_rule_test:
      - {alertname: OddlinkStoreNearlyFull, eval_time: 9m}
      - alertname: OddlinkStoreNearlyFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Redis uses over 80% of its maxmemory.

  - name: pairs near their limit while nodes do not
    interval: 1m
    input_series:
      - {series: 'oddlink_nodes{graph="a"}', values: 10x40}
      - {series: 'oddlink_nodes_limit{graph="a"}', values: 100x40}
      - {series: 'oddlink_pairs{graph="a"}', values: 800x19 950x20}
      - {series: 'oddlink_pairs_limit{graph="a"}', values: 1000x40}
    alert_rule_test:
      - {alertname: OddlinkMemoryNearCap, eval_time: 19m}
      - alertname: OddlinkMemoryNearCap
        eval_time: 36m
        exp_alerts:
          - exp_labels: {graph: a, severity: warning}
            exp_annotations:
              summary: a has used over 90% of its limit on nodes or pairs.

  - name: an entry is skipped
    interval: 1m
    input_series:
      - {series: 'oddlink_skipped_entries_total{graph="a"}', values: 0x4 1x4}
    alert_rule_test:
      - {alertname: OddlinkEntrySkipped, eval_time: 4m}
      - alertname: OddlinkEntrySkipped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {graph: a, severity: critical}
            exp_annotations:
              summary: A stored batch of a could not be scored.

  - name: drift lasts, and an attack of two hours passes
    interval: 1m
    input_series:
      - {series: 'oddlink_drift{graph="a"}', values: 1x59 5x400}
      - {series: 'oddlink_drift{graph="b"}', values: 1x59 40x120 1x280}
    alert_rule_test:
      - {alertname: OddlinkDrift, eval_time: 6h}
      - alertname: OddlinkDrift
        eval_time: 7h5m
        exp_alerts:
          - exp_labels: {graph: a, severity: info}
            exp_annotations:
              summary: High scores in a have been over three times as common as expected for 6 hours.

  - name: a receiver stays down
    interval: 1m
    input_series:
      - {series: 'oddlink_delivery_stalled_seconds{graph="a", way="webhook"}', values: 0+60x9}
    alert_rule_test:
      - {alertname: OddlinkDeliveryStalled, eval_time: 4m}
      - alertname: OddlinkDeliveryStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {graph: a, way: webhook, severity: critical}
            exp_annotations:
              summary: Incidents of a have not reached webhook for 5 minutes.
