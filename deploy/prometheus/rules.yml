# docs/operations.md says what to do for each rule.
groups:
  - name: oddlink
    rules:
      - alert: OddlinkNewIncident
        expr: time() - max by (graph) (oddlink_last_incident_timestamp_seconds > 0) < 900
        labels: {severity: warning}
        annotations:
          summary: "An incident was opened in {{ $labels.graph }} in the last 15 minutes."

      - alert: OddlinkDown
        expr: up{job="oddlink"} == 0 or oddlink_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot score."

      - alert: OddlinkSilentFeed
        expr: time() - max by (graph) (oddlink_last_edge_timestamp_seconds) > 1800
        labels: {severity: warning}
        annotations:
          summary: "Nothing has reached {{ $labels.graph }} for 30 minutes."

      - alert: OddlinkFeedWithoutLogons
        expr: min by (graph) (oddlink_log_records_since_logon) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The logs sent to {{ $labels.graph }} hold no logon that can be used."

      - alert: OddlinkManyRejects
        expr: |
          sum by (graph) (increase(oddlink_rejects_total[10m]))
            > 10 + 0.05 * sum by (graph) (increase(oddlink_edges_total[10m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.graph }} rejects more than one row for every twenty that it accepts."

      - alert: OddlinkOverloaded
        expr: sum by (instance) (rate(oddlink_requests_total{status="429"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps turning requests away."

      - alert: OddlinkStaleCheckpoint
        expr: min by (graph) (oddlink_checkpoint_age_seconds) > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "No checkpoint of {{ $labels.graph }} has been stored for 5 minutes."

      - alert: OddlinkStoreErrors
        expr: increase(oddlink_store_errors_total[5m]) > 3
        labels: {severity: critical}
        annotations:
          summary: "Calls from {{ $labels.instance }} to its store fail."

      - alert: OddlinkStoreNotDurable
        expr: min(oddlink_store_persistent) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A crash of Redis would lose edges."

      - alert: OddlinkStoreNearlyFull
        expr: max(oddlink_store_fullness) > 0.8
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Redis uses over 80% of its maxmemory."

      - alert: OddlinkMemoryNearCap
        expr: |
          max by (graph) (oddlink_nodes / oddlink_nodes_limit) > 0.9
            or max by (graph) (oddlink_pairs / oddlink_pairs_limit) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.graph }} has used over 90% of its limit on nodes or pairs."

      - alert: OddlinkEntrySkipped
        expr: max by (graph) (increase(oddlink_skipped_entries_total[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "A stored batch of {{ $labels.graph }} could not be scored."

      - alert: OddlinkDrift
        expr: max by (graph) (oddlink_drift) > 3
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "High scores in {{ $labels.graph }} have been over three times as common as expected for 6 hours."

      - alert: OddlinkDeliveryStalled
        expr: max by (graph, way) (oddlink_delivery_stalled_seconds) > 300
        labels: {severity: critical}
        annotations:
          summary: "Incidents of {{ $labels.graph }} have not reached {{ $labels.way }} for 5 minutes."
