# Alerts for fleetpulse. What to do about each is in docs/runbooks.md.
#
# No rule has a `for`: one failed scrape, or a restart of Prometheus, would reset it. The worker
# keeps the time instead. `w_below_seconds` counts the time that an episode has spent below 0.5,
# and never falls until W is back at 0.55.
#
# Every rule has three parts:
#   last_over_time(…[5m])  carries a series over failed scrapes and a worker's restart;
#   by (tenant, agent)     keeps it one alert when a partition moves to another instance;
#   unless … == 0          lets a live "all is well" beat what the last owner reported.
groups:
  - name: fleetpulse-agents
    rules:
      - alert: FleetpulseAgentWScoreLow
        expr: |
          min by (tenant, agent) (
                last_over_time(fleetpulse_agent_w_score[5m])
            and last_over_time(fleetpulse_agent_w_low[5m]) == 1
            and last_over_time(fleetpulse_agent_w_below_seconds[5m]) >= 5 * 60
          )
          unless on (tenant, agent) fleetpulse_agent_w_low == 0
        labels:
          severity: warning
        annotations:
          summary: An agent's W-score is low.
          description: >-
            {{ $labels.agent }} in {{ $labels.tenant }} has a W-score of
            {{ $value | printf "%.2f" }}, and has not recovered.
          runbook_url: docs/runbooks.md#fleetpulseagentwscorelow

      - alert: FleetpulseTenantWScoreLow
        expr: |
          min by (tenant) (
                last_over_time(fleetpulse_tenant_w_score[5m])
            and last_over_time(fleetpulse_tenant_w_low[5m]) == 1
            and last_over_time(fleetpulse_tenant_w_below_seconds[5m]) >= 5 * 60
          )
          unless on (tenant) fleetpulse_tenant_w_low == 0
        labels:
          severity: warning
        annotations:
          summary: A whole fleet's W-score is low.
          description: >-
            The agents of {{ $labels.tenant }} have a mean W-score of
            {{ $value | printf "%.2f" }}, and have not recovered.
          runbook_url: docs/runbooks.md#fleetpulsetenantwscorelow

      - alert: FleetpulseWScoreGovernance
        expr: |
          (
            max by (tenant, agent) (
                  last_over_time(fleetpulse_agent_w_below_seconds[5m]) >= 7 * 86400
              and last_over_time(fleetpulse_agent_w_low[5m]) == 1
            )
            unless on (tenant, agent) fleetpulse_agent_w_low == 0
          )
          or
          (
            max by (tenant) (
                  last_over_time(fleetpulse_tenant_w_below_seconds[5m]) >= 7 * 86400
              and last_over_time(fleetpulse_tenant_w_low[5m]) == 1
            )
            unless on (tenant) fleetpulse_tenant_w_low == 0
          )
        labels:
          severity: critical
        annotations:
          summary: A W-score has been low for seven days.
          description: >-
            {{ with $labels.agent }}{{ . }} in{{ else }}The fleet of{{ end }} {{ $labels.tenant }}
            has had a low W-score for {{ $value | humanizeDuration }}, and needs a decision.
          runbook_url: docs/runbooks.md#fleetpulsewscoregovernance

      - alert: FleetpulseAgentDormant
        expr: |
          max by (tenant, agent) (last_over_time(fleetpulse_agent_dormant[5m])) == 1
          unless on (tenant, agent) fleetpulse_agent_dormant == 0
        labels:
          severity: warning
        annotations:
          summary: An agent has gone silent.
          description: >-
            {{ $labels.agent }} in {{ $labels.tenant }} should be working, but has sent nothing
            for longer than it is allowed to.
          runbook_url: docs/runbooks.md#fleetpulseagentdormant
