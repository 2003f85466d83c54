apiVersion: 1
providers:
  - name: spanwarden
    type: file
    options:
      path: /etc/grafana/dashboards
