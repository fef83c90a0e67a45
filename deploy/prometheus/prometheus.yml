global:
  scrape_interval: 15s
  scrape_timeout: 14s  # A worker's first scrape of a large fleet is its slowest.
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: fleetpulse
    # Each worker exports only its own partitions, so every address behind the name is scraped.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 6066
        refresh_interval: 10s
    authorization:
      credentials_file: /run/secrets/fleetpulse_token
