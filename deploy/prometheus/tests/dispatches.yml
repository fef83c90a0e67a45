rule_files: [../rules.yml]
evaluation_interval: 1m
tests:
  - name: A repeat blocker alerts at once, outlasts ten minutes unscraped, and ends on another worker
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_repeat_blocker{tenant="acme", agent="coder", instance="a"}
        values: 0 1 stale
      - series: fleetpulse_agent_repeat_blocker{tenant="acme", agent="coder", instance="b"}
        values: _x11 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseAgentRepeatBlocker, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseAgentRepeatBlocker
        exp_alerts: &AgentRepeatBlocker9
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent keeps being blocked.
              description: >-
                coder in acme has been blocked repeatedly in 7 days.
              next_step: >-
                Check that it has the permissions and tools for what it is sent to do.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagentrepeatblocker
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - eval_time: 10m
        alertname: FleetpulseAgentRepeatBlocker
        exp_alerts: *AgentRepeatBlocker9
      - eval_time: 11m
        alertname: FleetpulseAgentRepeatBlocker
        exp_alerts: *AgentRepeatBlocker9
      - {eval_time: 12m, alertname: FleetpulseAgentRepeatBlocker, exp_alerts: []}

  - name: Errors alert from ten dispatches, and from a half
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_error_ratio{tenant="acme", agent="coder", window="7d", instance="a"}
        values: 0.6 0.5 stale
      - series: fleetpulse_agent_error_ratio{tenant="acme", agent="coder", window="7d", instance="b"}
        values: _x11 0.5 0.49
      - series: fleetpulse_agent_dispatches{tenant="acme", agent="coder", window="7d", instance="a"}
        values: 9 10 stale
      - series: fleetpulse_agent_dispatches{tenant="acme", agent="coder", window="7d", instance="b"}
        values: _x11 10 100
      - series: fleetpulse_agent_dispatches{tenant="acme", agent="coder", window="30d", instance="a"}
        values: 99 100 stale
      - series: fleetpulse_agent_dispatches{tenant="acme", agent="coder", window="30d", instance="b"}
        values: _x11 100 200
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseAgentErrorRatioHigh, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseAgentErrorRatioHigh
        exp_alerts: &AgentErrorRatioHigh10
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent's dispatches often crash.
              description: >-
                50% of the dispatches of coder in acme errored in 7 days.
              next_step: >-
                Look for crashes, timeouts and API limits. Errors do not show in W or the clean
                ratio.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagenterrorratiohigh
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - eval_time: 10m
        alertname: FleetpulseAgentErrorRatioHigh
        exp_alerts: *AgentErrorRatioHigh10
      - eval_time: 11m
        alertname: FleetpulseAgentErrorRatioHigh
        exp_alerts: *AgentErrorRatioHigh10
      - {eval_time: 12m, alertname: FleetpulseAgentErrorRatioHigh, exp_alerts: []}
