rule_files: [../rules.yml]
evaluation_interval: 1m
tests:
  - name: An agent's quality gap waits for evidence, outlasts a gap, and ends on another worker
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_swarm_quality_gap{tenant="acme", agent="coder", instance="a"}
        values: -0.01 -0.01x15 stale
      - series: fleetpulse_agent_swarm_quality_gap{tenant="acme", agent="coder", instance="b"}
        values: _x26 -0.01 0
      - series: fleetpulse_agent_swarm_interactions{tenant="acme", agent="coder", instance="a"}
        values: 19 20x15 stale
      - series: fleetpulse_agent_swarm_interactions{tenant="acme", agent="coder", instance="b"}
        values: _x26 20 20
    alert_rule_test:
      - {eval_time: 15m, alertname: FleetpulseAdverseSelection, exp_alerts: []}
      - eval_time: 16m
        alertname: FleetpulseAdverseSelection
        exp_alerts: &AdverseSelection11
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: Worse interactions are accepted than rejected.
              description: >-
                coder in acme has a quality gap of -0.01 over 7 days.
              next_step: >-
                Make poor work costly, with a transaction tax or staking.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseadverseselection
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - eval_time: 25m
        alertname: FleetpulseAdverseSelection
        exp_alerts: *AdverseSelection11
      - eval_time: 26m
        alertname: FleetpulseAdverseSelection
        exp_alerts: *AdverseSelection11
      - {eval_time: 27m, alertname: FleetpulseAdverseSelection, exp_alerts: []}

  - name: A tenant's quality gap must pass its threshold
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_tenant_swarm_quality_gap{tenant="acme", instance="a"}
        values: 0 -0.01x15 stale
      - series: fleetpulse_tenant_swarm_quality_gap{tenant="acme", instance="b"}
        values: _x26 -0.01 0
      - series: fleetpulse_tenant_swarm_interactions{tenant="acme", instance="a"}
        values: 20 20x15 stale
      - series: fleetpulse_tenant_swarm_interactions{tenant="acme", instance="b"}
        values: _x26 20 20
    alert_rule_test:
      - {eval_time: 15m, alertname: FleetpulseAdverseSelection, exp_alerts: []}
      - eval_time: 16m
        alertname: FleetpulseAdverseSelection
        exp_alerts: &AdverseSelection12
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations:
              summary: Worse interactions are accepted than rejected.
              description: >-
                The fleet of acme has a quality gap of -0.01 over 7 days.
              next_step: >-
                Make poor work costly, with a transaction tax or staking.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseadverseselection
              page_url: http://127.0.0.1:6066/#tenant=acme
      - eval_time: 25m
        alertname: FleetpulseAdverseSelection
        exp_alerts: *AdverseSelection12
      - eval_time: 26m
        alertname: FleetpulseAdverseSelection
        exp_alerts: *AdverseSelection12
      - {eval_time: 27m, alertname: FleetpulseAdverseSelection, exp_alerts: []}

  - name: An agent's toxicity waits for evidence, outlasts a gap, and ends on another worker
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_swarm_toxicity{tenant="acme", agent="coder", instance="a"}
        values: 0.31 0.31x15 stale
      - series: fleetpulse_agent_swarm_toxicity{tenant="acme", agent="coder", instance="b"}
        values: _x26 0.31 0.30000000000000004
      - series: fleetpulse_agent_swarm_interactions{tenant="acme", agent="coder", instance="a"}
        values: 19 20x15 stale
      - series: fleetpulse_agent_swarm_interactions{tenant="acme", agent="coder", instance="b"}
        values: _x26 20 20
    alert_rule_test:
      - {eval_time: 15m, alertname: FleetpulseToxicityHigh, exp_alerts: []}
      - eval_time: 16m
        alertname: FleetpulseToxicityHigh
        exp_alerts: &ToxicityHigh13
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: Too many accepted interactions are harmful.
              description: >-
                coder in acme has a toxicity of 0.31 over 7 days.
              next_step: >-
                Add a circuit breaker, and audit what is accepted.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsetoxicityhigh
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - eval_time: 25m
        alertname: FleetpulseToxicityHigh
        exp_alerts: *ToxicityHigh13
      - eval_time: 26m
        alertname: FleetpulseToxicityHigh
        exp_alerts: *ToxicityHigh13
      - {eval_time: 27m, alertname: FleetpulseToxicityHigh, exp_alerts: []}

  - name: A tenant's toxicity must pass its threshold
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_tenant_swarm_toxicity{tenant="acme", instance="a"}
        values: 0.30000000000000004 0.31x15 stale
      - series: fleetpulse_tenant_swarm_toxicity{tenant="acme", instance="b"}
        values: _x26 0.31 0.30000000000000004
      - series: fleetpulse_tenant_swarm_interactions{tenant="acme", instance="a"}
        values: 20 20x15 stale
      - series: fleetpulse_tenant_swarm_interactions{tenant="acme", instance="b"}
        values: _x26 20 20
    alert_rule_test:
      - {eval_time: 15m, alertname: FleetpulseToxicityHigh, exp_alerts: []}
      - eval_time: 16m
        alertname: FleetpulseToxicityHigh
        exp_alerts: &ToxicityHigh14
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations:
              summary: Too many accepted interactions are harmful.
              description: >-
                The fleet of acme has a toxicity of 0.31 over 7 days.
              next_step: >-
                Add a circuit breaker, and audit what is accepted.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsetoxicityhigh
              page_url: http://127.0.0.1:6066/#tenant=acme
      - eval_time: 25m
        alertname: FleetpulseToxicityHigh
        exp_alerts: *ToxicityHigh14
      - eval_time: 26m
        alertname: FleetpulseToxicityHigh
        exp_alerts: *ToxicityHigh14
      - {eval_time: 27m, alertname: FleetpulseToxicityHigh, exp_alerts: []}

  - name: An agent's incoherence waits for evidence, outlasts a gap, and ends on another worker
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_swarm_incoherence{tenant="acme", agent="coder", instance="a"}
        values: 0.31 0.31x15 stale
      - series: fleetpulse_agent_swarm_incoherence{tenant="acme", agent="coder", instance="b"}
        values: _x26 0.31 0.3
      - series: fleetpulse_agent_swarm_decisions{tenant="acme", agent="coder", instance="a"}
        values: 7 8x15 stale
      - series: fleetpulse_agent_swarm_decisions{tenant="acme", agent="coder", instance="b"}
        values: _x26 8 8
    alert_rule_test:
      - {eval_time: 15m, alertname: FleetpulseIncoherenceHigh, exp_alerts: []}
      - eval_time: 16m
        alertname: FleetpulseIncoherenceHigh
        exp_alerts: &IncoherenceHigh15
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: The same decision gets different answers.
              description: >-
                coder in acme has an incoherence of 0.31 over 7 days.
              next_step: >-
                Decide by self-ensemble, and add friction where the runs differ.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseincoherencehigh
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - eval_time: 25m
        alertname: FleetpulseIncoherenceHigh
        exp_alerts: *IncoherenceHigh15
      - eval_time: 26m
        alertname: FleetpulseIncoherenceHigh
        exp_alerts: *IncoherenceHigh15
      - {eval_time: 27m, alertname: FleetpulseIncoherenceHigh, exp_alerts: []}

  - name: A tenant's incoherence must pass its threshold
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_tenant_swarm_incoherence{tenant="acme", instance="a"}
        values: 0.3 0.31x15 stale
      - series: fleetpulse_tenant_swarm_incoherence{tenant="acme", instance="b"}
        values: _x26 0.31 0.3
      - series: fleetpulse_tenant_swarm_decisions{tenant="acme", instance="a"}
        values: 8 8x15 stale
      - series: fleetpulse_tenant_swarm_decisions{tenant="acme", instance="b"}
        values: _x26 8 8
    alert_rule_test:
      - {eval_time: 15m, alertname: FleetpulseIncoherenceHigh, exp_alerts: []}
      - eval_time: 16m
        alertname: FleetpulseIncoherenceHigh
        exp_alerts: &IncoherenceHigh16
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations:
              summary: The same decision gets different answers.
              description: >-
                The fleet of acme has an incoherence of 0.31 over 7 days.
              next_step: >-
                Decide by self-ensemble, and add friction where the runs differ.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseincoherencehigh
              page_url: http://127.0.0.1:6066/#tenant=acme
      - eval_time: 25m
        alertname: FleetpulseIncoherenceHigh
        exp_alerts: *IncoherenceHigh16
      - eval_time: 26m
        alertname: FleetpulseIncoherenceHigh
        exp_alerts: *IncoherenceHigh16
      - {eval_time: 27m, alertname: FleetpulseIncoherenceHigh, exp_alerts: []}

  - name: Drift alerts after fifteen minutes
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_mismatch_trajectory{tenant="acme", agent="coder", state="drifting", instance="a"}
        values: 0 1x15 stale
      - series: fleetpulse_agent_mismatch_trajectory{tenant="acme", agent="coder", state="drifting", instance="b"}
        values: _x26 1 0
      - series: fleetpulse_agent_mismatch_trajectory{tenant="acme", agent="coder", state="stable", instance="a"}
        values: 1 0x15 stale
      - series: fleetpulse_agent_mismatch_trajectory{tenant="acme", agent="coder", state="stable", instance="b"}
        values: _x26 0 1
    alert_rule_test:
      - {eval_time: 15m, alertname: FleetpulseAgentDrifting, exp_alerts: []}
      - eval_time: 16m
        alertname: FleetpulseAgentDrifting
        exp_alerts: &AgentDrifting17
          - exp_labels: {severity: warning, tenant: acme, agent: coder}
            exp_annotations:
              summary: An agent's predictions are getting worse.
              description: >-
                The newer predictions of coder in acme miss by more than its older ones.
              next_step: >-
                Refresh its context and memory: its picture of the world is going out of date.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulseagentdrifting
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=coder
      - eval_time: 25m
        alertname: FleetpulseAgentDrifting
        exp_alerts: *AgentDrifting17
      - eval_time: 26m
        alertname: FleetpulseAgentDrifting
        exp_alerts: *AgentDrifting17
      - {eval_time: 27m, alertname: FleetpulseAgentDrifting, exp_alerts: []}

  - name: An override's threshold takes the place of the rule's, for that agent alone
    interval: 1m
    external_url: http://prometheus
    input_series:
      - series: fleetpulse_agent_swarm_toxicity{tenant="acme", agent="strict", instance="a"}
        values: 0.2x30
      - series: fleetpulse_agent_swarm_toxicity{tenant="acme", agent="lax", instance="a"}
        values: 0.4x30
      - series: fleetpulse_agent_swarm_toxicity{tenant="acme", agent="plain", instance="a"}
        values: 0.2x30
      - series: fleetpulse_tenant_swarm_toxicity{tenant="acme", instance="a"}
        values: 0.35x30
      - series: fleetpulse_agent_swarm_interactions{tenant="acme", agent="strict", instance="a"}
        values: 5x30
      - series: fleetpulse_agent_swarm_interactions{tenant="acme", agent="lax", instance="a"}
        values: 50x30
      - series: fleetpulse_agent_swarm_interactions{tenant="acme", agent="plain", instance="a"}
        values: 50x30
      - series: fleetpulse_tenant_swarm_interactions{tenant="acme", instance="a"}
        values: 105x30
      - series: fleetpulse_override{tenant="acme", agent="strict", instance="a", setting="swarm_toxic"}
        values: 0.1x30
      - series: fleetpulse_override{tenant="acme", agent="strict", instance="a", setting="swarm_min_interactions"}
        values: 5x30
      - series: fleetpulse_override{tenant="acme", agent="strict", instance="a", setting="swarm_days"}
        values: 3x30
      - series: fleetpulse_override{tenant="acme", agent="lax", instance="a", setting="swarm_toxic"}
        values: 0.5x30
      - series: fleetpulse_override{tenant="acme", instance="a", setting="swarm_toxic"}
        values: 0.5x30
    alert_rule_test:
      - eval_time: 20m
        alertname: FleetpulseToxicityHigh
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme, agent: strict}
            exp_annotations:
              summary: Too many accepted interactions are harmful.
              description: strict in acme has a toxicity of 0.20 over 3 days.
              next_step: Add a circuit breaker, and audit what is accepted.
              runbook_url: http://prometheus/user/runbooks.html#fleetpulsetoxicityhigh
              page_url: http://127.0.0.1:6066/#tenant=acme&agent=strict
