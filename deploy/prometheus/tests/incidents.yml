# Each alerts at once, outlasts ten minutes unscraped, and ends on another worker.
rule_files: [../rules.yml]
evaluation_interval: 1m
tests:
  - name: An agent that keeps crashing
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_failing{tenant="acme", agent="coder", instance="a"}
        values: 0 1 stale
      - series: fleetpulse_agent_failing{tenant="acme", agent="coder", instance="b"}
        values: _x11 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseAgentFailing, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseAgentFailing
        exp_alerts: &AgentFailing
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent keeps crashing.
              description: >-
                The runs of coder in acme end in an error far more often than they used to.
              next_step: >-
                Read the error in a crashed run's trace, and undo what changed.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagentfailing
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - {eval_time: 10m, alertname: FleetpulseAgentFailing, exp_alerts: *AgentFailing}
      - {eval_time: 11m, alertname: FleetpulseAgentFailing, exp_alerts: *AgentFailing}
      - {eval_time: 12m, alertname: FleetpulseAgentFailing, exp_alerts: []}

  - name: Runs that loop
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_runs_looping{tenant="acme", agent="coder", instance="a"}
        values: 0 2 stale
      - series: fleetpulse_agent_runs_looping{tenant="acme", agent="coder", instance="b"}
        values: _x11 2 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseRunLooping, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseRunLooping
        exp_alerts: &RunLooping
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: A run is in a loop.
              description: >-
                coder in acme has runs that keep repeating themselves: 2.
              next_step: >-
                Stop the run, since it spends tokens for nothing. Then limit its steps.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulserunlooping
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - {eval_time: 10m, alertname: FleetpulseRunLooping, exp_alerts: *RunLooping}
      - {eval_time: 11m, alertname: FleetpulseRunLooping, exp_alerts: *RunLooping}
      - {eval_time: 12m, alertname: FleetpulseRunLooping, exp_alerts: []}

  - name: A run that hangs
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_runs_hung{tenant="acme", agent="coder", instance="a"}
        values: 0 1 stale
      - series: fleetpulse_agent_runs_hung{tenant="acme", agent="coder", instance="b"}
        values: _x11 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseRunHung, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseRunHung
        exp_alerts: &RunHung
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: A run has hung.
              description: >-
                coder in acme has runs that made no step for its silence limit: 1.
              next_step: >-
                See whether its replica is stuck or was killed. Give each call a timeout.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulserunhung
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - {eval_time: 10m, alertname: FleetpulseRunHung, exp_alerts: *RunHung}
      - {eval_time: 11m, alertname: FleetpulseRunHung, exp_alerts: *RunHung}
      - {eval_time: 12m, alertname: FleetpulseRunHung, exp_alerts: []}

  - name: A missed start
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_overdue{tenant="acme", agent="coder", instance="a"}
        values: 0 1 stale
      - series: fleetpulse_agent_overdue{tenant="acme", agent="coder", instance="b"}
        values: _x11 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseAgentOverdue, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseAgentOverdue
        exp_alerts: &AgentOverdue
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent has missed its start.
              description: >-
                coder in acme is idle, and should have started a run by now.
              next_step: >-
                Check whatever starts it. If it has no schedule, set every_seconds to 0.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagentoverdue
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - {eval_time: 10m, alertname: FleetpulseAgentOverdue, exp_alerts: *AgentOverdue}
      - {eval_time: 11m, alertname: FleetpulseAgentOverdue, exp_alerts: *AgentOverdue}
      - {eval_time: 12m, alertname: FleetpulseAgentOverdue, exp_alerts: []}

  - name: More tokens
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_tokens_risen{tenant="acme", agent="coder", instance="a"}
        values: 0 1 stale
      - series: fleetpulse_agent_tokens_risen{tenant="acme", agent="coder", instance="b"}
        values: _x11 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseAgentTokensRose, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseAgentTokensRose
        exp_alerts: &AgentTokensRose
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent's runs take far more tokens.
              description: >-
                The runs of coder in acme take far more tokens than they used to.
              next_step: >-
                Compare a recent trace with an older one: its prompt, results and steps.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagenttokensrose
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - {eval_time: 10m, alertname: FleetpulseAgentTokensRose, exp_alerts: *AgentTokensRose}
      - {eval_time: 11m, alertname: FleetpulseAgentTokensRose, exp_alerts: *AgentTokensRose}
      - {eval_time: 12m, alertname: FleetpulseAgentTokensRose, exp_alerts: []}

  - name: A failing tool
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_tenant_tool_failing{tenant="acme", tool="search", instance="a"}
        values: 0 1 stale
      - series: fleetpulse_tenant_tool_failing{tenant="acme", tool="search", instance="b"}
        values: _x11 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseToolFailing, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseToolFailing
        exp_alerts: &ToolFailing
          - exp_labels: {severity: warning, tenant: acme, tool: search}
            exp_annotations:
              summary: A tool keeps failing.
              description: >-
                The tool search fails far more often than it used to, in acme.
              next_step: >-
                Check the service behind the tool, and its credentials.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsetoolfailing
              page_url: http://127.0.0.1:6066/#tenant=acme
      - {eval_time: 10m, alertname: FleetpulseToolFailing, exp_alerts: *ToolFailing}
      - {eval_time: 11m, alertname: FleetpulseToolFailing, exp_alerts: *ToolFailing}
      - {eval_time: 12m, alertname: FleetpulseToolFailing, exp_alerts: []}

  - name: An outage names its error type, which is gone from the series once it is over
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_tenant_outage{tenant="acme"}
        values: 0 stale _x10 0x3
      - series: fleetpulse_tenant_outage{tenant="acme", error_type="Overloaded"}
        values: _ 1 stale
      - series: fleetpulse_partitions
        values: 1x15
      - series: fleetpulse_clock_timestamp_seconds{partition="0"}
        values: 0 60 stale _x9 720+60x3
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseTenantOutage, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseTenantOutage
        exp_alerts: &TenantOutage
          - exp_labels: {severity: critical, tenant: acme, error_type: Overloaded}
            exp_annotations:
              summary: Much of a fleet keeps crashing.
              description: >-
                Many of the agents of acme are failing at once. Their error type is Overloaded.
              next_step: >-
                Check what they share: the model's provider, a key or quota, or the last deploy.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsetenantoutage
              page_url: http://127.0.0.1:6066/#tenant=acme
      - {eval_time: 11m, alertname: FleetpulseTenantOutage, exp_alerts: *TenantOutage}
      - {eval_time: 12m, alertname: FleetpulseTenantOutage, exp_alerts: *TenantOutage}
      - {eval_time: 13m, alertname: FleetpulseTenantOutage, exp_alerts: []}
