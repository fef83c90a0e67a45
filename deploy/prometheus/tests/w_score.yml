rule_files: [../rules.yml]
evaluation_interval: 1m
tests:
  - name: An agent alerts after five minutes below 0.5, and until it is back at 0.55
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_w_score{tenant="acme", agent="coder", instance="a"}
        values: 0.8 0.4x8 0.52x19 0.55
      - series: fleetpulse_agent_w_low{tenant="acme", agent="coder", instance="a"}
        values: 0 1x28 0
      - series: fleetpulse_agent_w_below_seconds{tenant="acme", agent="coder", instance="a"}
        values: 0 0+60x8 540x19 0
    alert_rule_test:
      - {eval_time: 5m, alertname: FleetpulseAgentWScoreLow, exp_alerts: []}
      - eval_time: 6m
        alertname: FleetpulseAgentWScoreLow
        exp_alerts: &agent_low
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent's W-score is low.
              description: >-
                coder in acme has a W-score of 0.40, and has not recovered.
              next_step: >-
                Look for a change of prompt, model or tools, and undo it.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagentwscorelow
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - eval_time: 29m
        alertname: FleetpulseAgentWScoreLow
        exp_alerts: &agent_recovering
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent's W-score is low.
              description: >-
                coder in acme has a W-score of 0.52, and has not recovered.
              next_step: >-
                Look for a change of prompt, model or tools, and undo it.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagentwscorelow
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - {eval_time: 30m, alertname: FleetpulseAgentWScoreLow, exp_alerts: []}

  - name: An agent that dips for two minutes, then stays at 0.52, never alerts
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_w_score{tenant="acme", agent="coder", instance="a"}
        values: 0.4 0.4 0.52x20
      - series: fleetpulse_agent_w_low{tenant="acme", agent="coder", instance="a"}
        values: 1x22
      - series: fleetpulse_agent_w_below_seconds{tenant="acme", agent="coder", instance="a"}
        values: 0 60 120x20
    alert_rule_test:
      - {eval_time: 20m, alertname: FleetpulseAgentWScoreLow, exp_alerts: []}

  - name: An agent's alert outlasts a failed scrape and a move, and its new owner ends it
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_w_score{tenant="acme", agent="coder", instance="a"}
        values: 0.4x5 stale 0.4 stale
      - series: fleetpulse_agent_w_low{tenant="acme", agent="coder", instance="a"}
        values: 1x5 stale 1 stale
      - series: fleetpulse_agent_w_below_seconds{tenant="acme", agent="coder", instance="a"}
        values: 0+60x5 stale 420 stale
      - series: fleetpulse_agent_w_score{tenant="acme", agent="coder", instance="b"}
        values: _x9 0.4 0.6
      - series: fleetpulse_agent_w_low{tenant="acme", agent="coder", instance="b"}
        values: _x9 1 0
      - series: fleetpulse_agent_w_below_seconds{tenant="acme", agent="coder", instance="b"}
        values: _x9 540 0
    alert_rule_test:
      - eval_time: 6m  # The scrape failed.
        alertname: FleetpulseAgentWScoreLow
        exp_alerts: *agent_low
      - eval_time: 8m  # Nobody owns the partition.
        alertname: FleetpulseAgentWScoreLow
        exp_alerts: *agent_low
      - eval_time: 9m
        alertname: FleetpulseAgentWScoreLow
        exp_alerts: *agent_low
      - {eval_time: 10m, alertname: FleetpulseAgentWScoreLow, exp_alerts: []}

  - name: A tenant alerts after five minutes below 0.5, and until it is back at 0.55
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_tenant_w_score{tenant="acme", instance="a"}
        values: 0.8 0.4x8 0.52x19 0.55
      - series: fleetpulse_tenant_w_low{tenant="acme", instance="a"}
        values: 0 1x28 0
      - series: fleetpulse_tenant_w_below_seconds{tenant="acme", instance="a"}
        values: 0 0+60x8 540x19 0
    alert_rule_test:
      - {eval_time: 5m, alertname: FleetpulseTenantWScoreLow, exp_alerts: []}
      - eval_time: 6m
        alertname: FleetpulseTenantWScoreLow
        exp_alerts: &tenant_low
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations:
              summary: A whole fleet's W-score is low.
              description: >-
                The agents of acme have a mean W-score of 0.40, and have not recovered.
              next_step: >-
                Look for a change of prompt, model or tools, and undo it.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsetenantwscorelow
              page_url: http://127.0.0.1:6066/#tenant=acme
      - eval_time: 29m
        alertname: FleetpulseTenantWScoreLow
        exp_alerts: &tenant_recovering
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations:
              summary: A whole fleet's W-score is low.
              description: >-
                The agents of acme have a mean W-score of 0.52, and have not recovered.
              next_step: >-
                Look for a change of prompt, model or tools, and undo it.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsetenantwscorelow
              page_url: http://127.0.0.1:6066/#tenant=acme
      - {eval_time: 30m, alertname: FleetpulseTenantWScoreLow, exp_alerts: []}

  - name: A tenant that dips for two minutes, then stays at 0.52, never alerts
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_tenant_w_score{tenant="acme", instance="a"}
        values: 0.4 0.4 0.52x20
      - series: fleetpulse_tenant_w_low{tenant="acme", instance="a"}
        values: 1x22
      - series: fleetpulse_tenant_w_below_seconds{tenant="acme", instance="a"}
        values: 0 60 120x20
    alert_rule_test:
      - {eval_time: 20m, alertname: FleetpulseTenantWScoreLow, exp_alerts: []}

  - name: A tenant's alert outlasts a failed scrape and a move, and its new owner ends it
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_tenant_w_score{tenant="acme", instance="a"}
        values: 0.4x5 stale 0.4 stale
      - series: fleetpulse_tenant_w_low{tenant="acme", instance="a"}
        values: 1x5 stale 1 stale
      - series: fleetpulse_tenant_w_below_seconds{tenant="acme", instance="a"}
        values: 0+60x5 stale 420 stale
      - series: fleetpulse_tenant_w_score{tenant="acme", instance="b"}
        values: _x9 0.4 0.6
      - series: fleetpulse_tenant_w_low{tenant="acme", instance="b"}
        values: _x9 1 0
      - series: fleetpulse_tenant_w_below_seconds{tenant="acme", instance="b"}
        values: _x9 540 0
    alert_rule_test:
      - eval_time: 6m  # The scrape failed.
        alertname: FleetpulseTenantWScoreLow
        exp_alerts: *tenant_low
      - eval_time: 8m  # Nobody owns the partition.
        alertname: FleetpulseTenantWScoreLow
        exp_alerts: *tenant_low
      - eval_time: 9m
        alertname: FleetpulseTenantWScoreLow
        exp_alerts: *tenant_low
      - {eval_time: 10m, alertname: FleetpulseTenantWScoreLow, exp_alerts: []}

  - name: An agent whose W lapses stops alerting, and a failed scrape does not bring it back
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_w_score{tenant="acme", agent="coder", instance="a"}
        values: 0.4x5 stale
      - series: fleetpulse_agent_w_low{tenant="acme", agent="coder", instance="a"}
        values: 1x5 0 stale
      - series: fleetpulse_agent_w_below_seconds{tenant="acme", agent="coder", instance="a"}
        values: 0+60x5 stale
    alert_rule_test:
      - eval_time: 5m
        alertname: FleetpulseAgentWScoreLow
        exp_alerts: *agent_low
      - {eval_time: 6m, alertname: FleetpulseAgentWScoreLow, exp_alerts: []}
      - {eval_time: 7m, alertname: FleetpulseAgentWScoreLow, exp_alerts: []}

  - name: An agent reaches governance at seven days
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_w_low{tenant="acme", agent="coder", instance="a"}
        values: 1 1 stale 1 0
      - series: fleetpulse_agent_w_below_seconds{tenant="acme", agent="coder", instance="a"}
        values: 604740 604800 stale 604800 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseWScoreGovernance, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseWScoreGovernance
        exp_alerts: &agent_governance
          - exp_labels: {severity: critical, tenant: acme, agent: coder}
            exp_annotations:
              summary: A W-score has been low for too long.
              description: >-
                coder in acme has had a low W-score for 7d 0h 0m 0s, and needs a decision.
              next_step: >-
                Name an owner, to rewrite, restrict or retire it.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsewscoregovernance
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - eval_time: 2m  # The scrape failed.
        alertname: FleetpulseWScoreGovernance
        exp_alerts: *agent_governance
      - {eval_time: 4m, alertname: FleetpulseWScoreGovernance, exp_alerts: []}

  - name: A tenant reaches governance at seven days
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_tenant_w_low{tenant="acme", instance="a"}
        values: 1 1 stale 1 0
      - series: fleetpulse_tenant_w_below_seconds{tenant="acme", instance="a"}
        values: 604740 604800 stale 604800 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseWScoreGovernance, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseWScoreGovernance
        exp_alerts: &tenant_governance
          - exp_labels: {severity: critical, tenant: acme}
            exp_annotations:
              summary: A W-score has been low for too long.
              description: >-
                The fleet of acme has had a low W-score for 7d 0h 0m 0s, and needs a decision.
              next_step: >-
                Name an owner, to rewrite, restrict or retire it.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsewscoregovernance
              page_url: http://127.0.0.1:6066/#tenant=acme
      - eval_time: 2m  # The scrape failed.
        alertname: FleetpulseWScoreGovernance
        exp_alerts: *tenant_governance
      - {eval_time: 4m, alertname: FleetpulseWScoreGovernance, exp_alerts: []}
