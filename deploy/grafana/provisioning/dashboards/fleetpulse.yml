apiVersion: 1
providers:
  - name: fleetpulse
    folder: fleetpulse
    type: file
    options:
      path: /etc/grafana/dashboards
