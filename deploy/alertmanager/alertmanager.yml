# Neither receiver sends anywhere until you give it a destination, such as email_configs or slack_configs.
route:
  receiver: operators
  group_by: [alertname, graph]
  routes:
    - matchers: ['alertname =~ "OddlinkIncident|OddlinkNewIncident"']
      receiver: analysts
      group_by: [alertname, graph, incident]

# An incident comes twice: from oddlink with its story, and from the Prometheus rule in case that way fails.
inhibit_rules:
  - source_matchers: ['alertname = "OddlinkIncident"']
    target_matchers: ['alertname = "OddlinkNewIncident"']
    equal: [graph]

receivers:
  - name: analysts
  - name: operators
