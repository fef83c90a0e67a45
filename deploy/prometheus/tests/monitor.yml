rule_files: [../rules.yml]
evaluation_interval: 1m
tests:
  - name: The monitor is down two minutes after its last worker
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: up{job="fleetpulse", instance="a"}
        values: 1 0x7
      - series: up{job="fleetpulse", instance="b"}
        values: 1x3 stale _x2 1
    alert_rule_test:
      - {eval_time: 5m, alertname: FleetpulseMonitorDown, exp_alerts: []}
      - eval_time: 6m
        alertname: FleetpulseMonitorDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No fleetpulse worker can be scraped.
              description: >-
                Prometheus reaches no worker, so every alert about the fleet stays as it was.
              next_step: >-
                Read the error on Prometheus's Targets page, then the workers' last log lines.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsemonitordown
              page_url: http://127.0.0.1:6066/
      - {eval_time: 7m, alertname: FleetpulseMonitorDown, exp_alerts: []}

  - name: A clock stands still for five minutes
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_partitions{instance="a"}
        values: 2x12
      - series: fleetpulse_clock_timestamp_seconds{partition="0", instance="a"}
        values: 0+60x12
      - series: fleetpulse_clock_timestamp_seconds{partition="1", instance="a"}
        values: 0+60x4 240x5 660
    alert_rule_test:
      - {eval_time: 8m, alertname: FleetpulseMonitorStalled, exp_alerts: []}
      - eval_time: 9m
        alertname: FleetpulseMonitorStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Part of the fleet is not being watched.
              description: >-
                The clocks of 1 partitions have stood still for 5 minutes.
              next_step: >-
                Run fleetpulse doctor, and look for a worker that is not ready.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsemonitorstalled
              page_url: http://127.0.0.1:6066/
      - {eval_time: 11m, alertname: FleetpulseMonitorStalled, exp_alerts: []}

  - name: Nobody holds a partition for five minutes
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_partitions{instance="a"}
        values: 2x12
      - series: fleetpulse_clock_timestamp_seconds{partition="0", instance="a"}
        values: 0+60x12
      - series: fleetpulse_clock_timestamp_seconds{partition="1", instance="b"}
        values: 0+60x4 stale
    alert_rule_test:
      - {eval_time: 8m, alertname: FleetpulseMonitorStalled, exp_alerts: []}
      - eval_time: 9m
        alertname: FleetpulseMonitorStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Part of the fleet is not being watched.
              description: >-
                The clocks of 1 partitions have stood still for 5 minutes.
              next_step: >-
                Run fleetpulse doctor, and look for a worker that is not ready.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsemonitorstalled
              page_url: http://127.0.0.1:6066/

  - name: A partition that moves is not stalled
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_partitions{instance="a"}
        values: 1x12
      - series: fleetpulse_clock_timestamp_seconds{partition="0", instance="b"}
        values: 0+60x4 stale
      - series: fleetpulse_clock_timestamp_seconds{partition="0", instance="a"}
        values: _x6 360+60x6
    alert_rule_test:
      - {eval_time: 7m, alertname: FleetpulseMonitorStalled, exp_alerts: []}
      - {eval_time: 9m, alertname: FleetpulseMonitorStalled, exp_alerts: []}
      - {eval_time: 12m, alertname: FleetpulseMonitorStalled, exp_alerts: []}

  - name: Over one action in a hundred is refused for five minutes
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_actions_total{kind="task"}
        values: 0+98x9
      - series: fleetpulse_actions_refused_total{reason="invalid_value"}
        values: 0+2x9
    alert_rule_test:
      - {eval_time: 5m, alertname: FleetpulseActionsRefused, exp_alerts: []}
      - eval_time: 6m
        alertname: FleetpulseActionsRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Actions are being refused.
              description: >-
                2% of the actions of the last 10 minutes became dead letters.
              next_step: >-
                Run fleetpulse tail --dead-letters --from-start, and fix the sender.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseactionsrefused
              page_url: http://127.0.0.1:6066/

  - name: Fewer refusals than that never alert
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_actions_total{kind="task"}
        values: 0+100x20
      - series: fleetpulse_actions_refused_total{reason="invalid_value"}
        values: 0+1x20
    alert_rule_test:
      - {eval_time: 20m, alertname: FleetpulseActionsRefused, exp_alerts: []}

  - name: Lost records alert for an hour, even if they were counted before the first scrape
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_lost_records_total{topic="fleetpulse.actions", instance="a"}
        values: 0x69 40x80
      - series: fleetpulse_lost_records_total{topic="fleetpulse.actions", instance="b"}
        values: _x140 7x80
      - series: fleetpulse_lost_records_total{topic="fleetpulse.span-feed", instance="a"}
        values: 0x220
    alert_rule_test:
      - {eval_time: 69m, alertname: FleetpulseRecordsLost, exp_alerts: []}
      - eval_time: 70m
        alertname: FleetpulseRecordsLost
        exp_alerts: &lost
          - exp_labels: {severity: warning, topic: fleetpulse.actions}
            exp_annotations:
              summary: Kafka deleted records before they were scored.
              description: A worker found a gap in fleetpulse.actions in the last hour.
              next_step: >-
                Find the offsets in the worker's log, and check the topic's retention.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulserecordslost
              page_url: http://127.0.0.1:6066/
      - {eval_time: 135m, alertname: FleetpulseRecordsLost, exp_alerts: []}
      - {eval_time: 140m, alertname: FleetpulseRecordsLost, exp_alerts: *lost}
      - {eval_time: 205m, alertname: FleetpulseRecordsLost, exp_alerts: []}
