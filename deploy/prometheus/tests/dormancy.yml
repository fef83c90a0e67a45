rule_files: [../rules.yml]
evaluation_interval: 1m
tests:
  - name: A dormant agent alerts at once, outlasts ten minutes unscraped, and ends on another worker
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_dormant{tenant="acme", agent="coder", instance="a"}
        values: 0 1 stale
      - series: fleetpulse_agent_dormant{tenant="acme", agent="coder", instance="b"}
        values: _x11 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseAgentDormant, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseAgentDormant
        exp_alerts: &AgentDormant3
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent has gone silent.
              description: >-
                coder in acme should be working, but has sent nothing for longer than it is allowed
                to.
              next_step: >-
                See whether the process is stuck or gone. If it had finished, have it report idle.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagentdormant
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - eval_time: 10m
        alertname: FleetpulseAgentDormant
        exp_alerts: *AgentDormant3
      - eval_time: 11m
        alertname: FleetpulseAgentDormant
        exp_alerts: *AgentDormant3
      - {eval_time: 12m, alertname: FleetpulseAgentDormant, exp_alerts: []}

  - name: Retiring a dormant agent ends its alert at once
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_dormant{tenant="acme", agent="coder", instance="a"}
        values: 1 stale
      - series: fleetpulse_partitions{instance="a"}
        values: 1 1
      - series: fleetpulse_clock_timestamp_seconds{partition="0", instance="a"}
        values: 0 60
    alert_rule_test:
      - eval_time: 0m
        alertname: FleetpulseAgentDormant
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent has gone silent.
              description: >-
                coder in acme should be working, but has sent nothing for longer than it is allowed
                to.
              next_step: >-
                See whether the process is stuck or gone. If it had finished, have it report idle.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagentdormant
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - {eval_time: 1m, alertname: FleetpulseAgentDormant, exp_alerts: []}

  - name: An agent is not taken for retired while a partition is unscraped
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_dormant{tenant="acme", agent="coder", instance="b"}
        values: 1 stale
      - series: fleetpulse_partitions{instance="a"}
        values: 2x20
      - series: fleetpulse_clock_timestamp_seconds{partition="0", instance="a"}
        values: 0+60x20
      - series: fleetpulse_clock_timestamp_seconds{partition="1", instance="b"}
        values: 0 stale
    alert_rule_test:
      - eval_time: 20m
        alertname: FleetpulseAgentDormant
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent has gone silent.
              description: >-
                coder in acme should be working, but has sent nothing for longer than it is allowed
                to.
              next_step: >-
                See whether the process is stuck or gone. If it had finished, have it report idle.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagentdormant
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder

  - name: Two workers that export one agent make one alert
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_dormant{tenant="acme", agent="coder", instance="a"}
        values: 1
      - series: fleetpulse_agent_dormant{tenant="acme", agent="coder", instance="b"}
        values: 1
    alert_rule_test:
      - eval_time: 0m
        alertname: FleetpulseAgentDormant
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent has gone silent.
              description: >-
                coder in acme should be working, but has sent nothing for longer than it is allowed
                to.
              next_step: >-
                See whether the process is stuck or gone. If it had finished, have it report idle.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagentdormant
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder

  - name: Mass dormancy needs five agents
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_partition_armed_agents{tenant="acme", partition="0", instance="a"}
        values: 5x4
      - series: fleetpulse_partition_dormant_agents{tenant="acme", partition="0", instance="a"}
        values: 4 5 0 0 0
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseMassDormancy, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseMassDormancy
        exp_alerts: &MassDormancy7
          - exp_labels: {severity: critical, tenant: acme}
            exp_annotations:
              summary: Much of a fleet has gone silent.
              description: >-
                5 agents of acme are silent, which is at least half of those that should be working.
              next_step: >-
                Check what they share: their host, the model's provider, a key, or the route to
                Kafka.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsemassdormancy
              page_url: http://127.0.0.1:6066/#tenant=acme&concern=agent.dormant
      - eval_time: 2m
        alertname: FleetpulseMassDormancy
        exp_alerts: *MassDormancy7
      - {eval_time: 3m, alertname: FleetpulseMassDormancy, exp_alerts: []}

  - name: Mass dormancy needs half, and outlasts a move
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_partition_armed_agents{tenant="acme", partition="0", instance="a"}
        values: 20x12
      - series: fleetpulse_partition_dormant_agents{tenant="acme", partition="0", instance="a"}
        values: 4 5x11
      - series: fleetpulse_partition_armed_agents{tenant="acme", partition="1", instance="b"}
        values: 20 20 stale
      - series: fleetpulse_partition_dormant_agents{tenant="acme", partition="1", instance="b"}
        values: 15 15 stale
      - series: fleetpulse_partition_armed_agents{tenant="acme", partition="1", instance="a"}
        values: _x12 20
      - series: fleetpulse_partition_dormant_agents{tenant="acme", partition="1", instance="a"}
        values: _x12 15
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseMassDormancy, exp_alerts: []}
      - eval_time: 1m
        alertname: FleetpulseMassDormancy
        exp_alerts: &MassDormancy8
          - exp_labels: {severity: critical, tenant: acme}
            exp_annotations:
              summary: Much of a fleet has gone silent.
              description: >-
                20 agents of acme are silent, which is at least half of those that should be
                working.
              next_step: >-
                Check what they share: their host, the model's provider, a key, or the route to
                Kafka.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsemassdormancy
              page_url: http://127.0.0.1:6066/#tenant=acme&concern=agent.dormant
      - eval_time: 11m
        alertname: FleetpulseMassDormancy
        exp_alerts: *MassDormancy8
      - eval_time: 12m
        alertname: FleetpulseMassDormancy
        exp_alerts: *MassDormancy8

  - name: A partition on two workers counts once, and one on none still counts
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_partition_armed_agents{tenant="acme", partition="0", instance="a"}
        values: 10x9
      - series: fleetpulse_partition_dormant_agents{tenant="acme", partition="0", instance="a"}
        values: 10x9
      - series: fleetpulse_partition_armed_agents{tenant="acme", partition="0", instance="c"}
        values: 10 stale
      - series: fleetpulse_partition_dormant_agents{tenant="acme", partition="0", instance="c"}
        values: 10 stale
      - series: fleetpulse_partition_armed_agents{tenant="acme", partition="1", instance="b"}
        values: 11 stale
      - series: fleetpulse_partition_dormant_agents{tenant="acme", partition="1", instance="b"}
        values: 0 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: FleetpulseMassDormancy, exp_alerts: []}
      - {eval_time: 9m, alertname: FleetpulseMassDormancy, exp_alerts: []}
