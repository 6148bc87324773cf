global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: oddlink
    authorization:
      credentials_file: /secrets/read-token
    static_configs:
      - targets: ["oddlink:8000"]
