global:
  scrape_interval: 15s
  scrape_timeout: 14s  # A worker's first scrape of a large fleet is its slowest.
  evaluation_interval: 15s
  # The bases of the alerts' links; an empty one keeps its default. Prometheus 2 fills these in only
  # with --enable-feature=expand-external-labels. Without that, write the addresses here.
  external_labels:
    fleetpulse_page_url: ${FLEETPULSE_PAGE_URL}
    fleetpulse_runbook_url: ${RUNBOOK_URL}

rule_files: [rules.yml]

alerting:
  alert_relabel_configs:
    # They are in the annotations by now. As labels, a new address would make every alert a new one.
    - action: labeldrop
      regex: fleetpulse_(page|runbook)_url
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
