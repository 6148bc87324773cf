apiVersion: 1
providers:
  - name: oddlink
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
