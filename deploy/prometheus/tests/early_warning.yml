rule_files: [../rules.yml]
evaluation_interval: 1m
tests:
  - name: A decline alerts at once, outlasts ten minutes unscraped, and ends on another worker
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_w_declining{tenant="acme", agent="coder", instance="a"}
        values: 0 1 stale
      - series: fleetpulse_agent_w_declining{tenant="acme", agent="coder", instance="b"}
        values: _x11 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseAgentWScoreDeclining, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseAgentWScoreDeclining
        exp_alerts: &AgentWScoreDeclining1
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent's work is getting worse.
              description: >-
                The recent work of coder in acme is clearly worse than its own past.
              next_step: >-
                Find what changed lately, before W gets low.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagentwscoredeclining
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - eval_time: 10m
        alertname: FleetpulseAgentWScoreDeclining
        exp_alerts: *AgentWScoreDeclining1
      - eval_time: 11m
        alertname: FleetpulseAgentWScoreDeclining
        exp_alerts: *AgentWScoreDeclining1
      - {eval_time: 12m, alertname: FleetpulseAgentWScoreDeclining, exp_alerts: []}

  - name: A channel alerts after five minutes below 0.3
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_w_channel_score{tenant="acme", agent="coder", channel="audit", instance="a"}
        values: 0.3 0.29x5 stale
      - series: fleetpulse_agent_w_channel_score{tenant="acme", agent="coder", channel="audit", instance="b"}
        values: _x16 0.29 0.3
    alert_rule_test:
      - {eval_time: 5m, alertname: FleetpulseAgentChannelLow, exp_alerts: []}
      - eval_time: 6m
        alertname: FleetpulseAgentChannelLow
        exp_alerts: &AgentChannelLow2
          - exp_labels: {severity: warning, tenant: acme, agent: coder, channel: audit}
            exp_annotations:
              summary: One channel of an agent's W-score is low.
              description: >-
                The audit channel of coder in acme is at 0.29.
              next_step: >-
                Other channels can hide this one. Look at the actions that cost it most.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagentchannellow
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - eval_time: 15m
        alertname: FleetpulseAgentChannelLow
        exp_alerts: *AgentChannelLow2
      - eval_time: 16m
        alertname: FleetpulseAgentChannelLow
        exp_alerts: *AgentChannelLow2
      - {eval_time: 17m, alertname: FleetpulseAgentChannelLow, exp_alerts: []}
