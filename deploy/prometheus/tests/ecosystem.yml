rule_files: [../rules.yml]
evaluation_interval: 1m
tests:
  - name: A closed gate alerts at once, outlasts ten minutes unscraped, and ends on another worker
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_tenant_efs_gate{tenant="acme", reason="open_p0", instance="a"}
        values: 0 1 stale
      - series: fleetpulse_tenant_efs_gate{tenant="acme", reason="open_p0", instance="b"}
        values: _x11 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseQualityGateClosed, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseQualityGateClosed
        exp_alerts: &QualityGateClosed18
          - exp_labels: {severity: warning, tenant: acme, reason: open_p0}
            exp_annotations:
              summary: A fleet's Quality gate is closed.
              description: >-
                The Quality gate of acme is closed by open_p0.
              next_step: >-
                Deal with this before trusting the EFS: no other dimension makes up for it.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsequalitygateclosed
              page_url: http://127.0.0.1:6066/#tenant=acme
      - eval_time: 10m
        alertname: FleetpulseQualityGateClosed
        exp_alerts: *QualityGateClosed18
      - eval_time: 11m
        alertname: FleetpulseQualityGateClosed
        exp_alerts: *QualityGateClosed18
      - {eval_time: 12m, alertname: FleetpulseQualityGateClosed, exp_alerts: []}
