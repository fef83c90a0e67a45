# One outage, one page. Nothing is sent until the two receivers are given somewhere to send it.
templates: [fleetpulse.tmpl]

route:
  receiver: ticket
  group_by: [alertname, tenant]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: [severity = critical]
      receiver: page
      repeat_interval: 4h
    # Agents that stop or fail together are found some way apart. The first ones wait here, so that
    # mass dormancy or an outage can inhibit them.
    - matchers: [alertname =~ "FleetpulseAgent(Dormant|Failing)"]
      group_wait: 2m

receivers:
  # receivers.yml has these two for Slack and PagerDuty. A webhook needs only:
  #   webhook_configs: [{url: "https://hooks.example.com/fleetpulse", send_resolved: true}]
  - name: page
  - name: ticket

inhibit_rules:
  - source_matchers: [alertname = FleetpulseMonitorDown]
    target_matchers: [alertname =~ "Fleetpulse.+", alertname != FleetpulseMonitorDown]

  - source_matchers: [alertname = FleetpulseMonitorStalled]
    target_matchers: [alertname =~ "Fleetpulse(AgentDormant|MassDormancy|AgentOverdue|RunHung)"]

  - source_matchers: [alertname = FleetpulseMassDormancy]
    target_matchers: [alertname = FleetpulseAgentDormant]
    equal: [tenant]

  - source_matchers: [alertname = FleetpulseTenantOutage]
    target_matchers: [alertname = FleetpulseAgentFailing]
    equal: [tenant]

  - source_matchers: [alertname = FleetpulseAgentFailing]
    target_matchers: [alertname = FleetpulseAgentErrorRatioHigh]
    equal: [tenant, agent]

  # A tenant's own alerts have no `agent`, so they match only each other.
  - source_matchers: [alertname = FleetpulseWScoreGovernance]
    target_matchers: [alertname =~ "Fleetpulse(Agent|Tenant)WScoreLow"]
    equal: [tenant, agent]

  - source_matchers: [alertname = FleetpulseAgentWScoreLow]
    target_matchers: [alertname =~ "FleetpulseAgent(WScoreDeclining|ChannelLow)"]
    equal: [tenant, agent]
