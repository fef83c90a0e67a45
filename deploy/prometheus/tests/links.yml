rule_files: [../rules.yml]
evaluation_interval: 1m
tests:
  - name: External labels set the links' bases, and names are encoded
    interval: 1m
    external_labels:
      fleetpulse_page_url: https://pulse.example.com/fleet/
      fleetpulse_runbook_url: https://git.example.com/blob/main/docs/runbooks.md
    input_series:
      - {series: 'fleetpulse_agent_dormant{tenant="R&D #2", agent="a+b=ü"}', values: 1}
    alert_rule_test:
      - eval_time: 0m
        alertname: FleetpulseAgentDormant
        exp_alerts:
          - exp_labels: {severity: warning, tenant: "R&D #2", agent: a+b=ü}
            exp_annotations:
              summary: An agent has gone silent.
              description: >-
                a+b=ü in R&D #2 should be working, but has sent nothing for longer than it is
                allowed to.
              next_step: >-
                See whether the process is stuck or gone. If it had finished, have it report idle.
              runbook_url: https://git.example.com/blob/main/docs/runbooks.md#fleetpulseagentdormant
              page_url: https://pulse.example.com/fleet/#tenant=R%26D+%232&agent=a%2Bb%3D%C3%BC
