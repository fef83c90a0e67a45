# How a mute behaves over time. tests/deploy/test_rules.py tries every scope on every alert.
rule_files: [../rules.yml]
evaluation_interval: 1m
tests:
  - name: A mute ends an alert but not its recorded series, and lifting it brings the alert back
    interval: 1m
    input_series:
      - {series: 'fleetpulse_agent_dormant{tenant="acme", agent="coder"}', values: 1x3}
      - {series: 'fleetpulse_worker_ready{instance="a"}', values: 1x3}
      - {series: 'fleetpulse_mutes{instance="a"}', values: 0 1 1 0}
      - series: fleetpulse_mute_end_timestamp_seconds{tenant="acme", agent="coder", instance="a"}
        values: _ 3600 3600 stale
    promql_expr_test:
      - expr: &firing group by (alertname, agent) (ALERTS{alertstate="firing", tenant="acme"})
        eval_time: 0m
        exp_samples: &dormant
          - {labels: '{alertname="FleetpulseAgentDormant", agent="coder"}', value: 1}
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - expr: count(fleetpulse:agent_dormant)
        eval_time: 2m
        exp_samples: [{labels: "{}", value: 1}]
      - {expr: *firing, eval_time: 3m, exp_samples: *dormant}

  - name: A mute holds while no worker is scraped, and ends at its time all the same
    interval: 1m
    input_series:
      - {series: 'fleetpulse_agent_dormant{tenant="acme", agent="coder"}', values: 1 stale}
      - {series: 'fleetpulse_worker_ready{instance="a"}', values: 1 stale}
      - {series: 'fleetpulse_mutes{instance="a"}', values: 1 stale}
      - series: fleetpulse_mute_end_timestamp_seconds{tenant="acme", instance="a"}
        values: 1200 stale
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 19m, exp_samples: []}
      - {expr: *firing, eval_time: 20m, exp_samples: *dormant}

  - name: A mute holds while a restarted worker has yet to read it, and can then be shortened
    interval: 1m
    input_series:
      - {series: 'fleetpulse_agent_dormant{tenant="acme", agent="coder"}', values: 1 stale 1x5}
      - {series: 'fleetpulse_worker_ready{instance="a"}', values: 1 stale 0 1x4}
      - {series: 'fleetpulse_mutes{instance="a"}', values: 1 stale _ _ 1 1 0}
      - series: fleetpulse_mute_end_timestamp_seconds{agent="coder", instance="a"}
        values: 3600 stale _ _ 3600 330 stale
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - {expr: *firing, eval_time: 3m, exp_samples: []}
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: *dormant}

  - name: A worker that is cut off from Kafka neither keeps a lifted mute nor ends a new one
    interval: 1m
    input_series:
      - {series: 'fleetpulse_agent_dormant{tenant="acme", agent="coder"}', values: 1x3}
      - {series: 'fleetpulse_worker_ready{instance="a"}', values: 1 1 1 stale}
      - {series: 'fleetpulse_mutes{instance="a"}', values: 1 0 1 stale}
      - series: fleetpulse_mute_end_timestamp_seconds{tenant="acme", instance="a"}
        values: 3600 stale
      - series: fleetpulse_mute_end_timestamp_seconds{agent="coder", instance="a"}
        values: _ _ 3600 stale
      - {series: 'fleetpulse_worker_ready{instance="b"}', values: 1 0 0 0}
      - {series: 'fleetpulse_mutes{instance="b"}', values: 1x3}
      - series: fleetpulse_mute_end_timestamp_seconds{tenant="acme", instance="b"}
        values: 150x3
    promql_expr_test:
      - {expr: *firing, eval_time: 0m, exp_samples: []}
      - {expr: *firing, eval_time: 1m, exp_samples: *dormant}
      - {expr: *firing, eval_time: 3m, exp_samples: []}

  - name: A muted outage ends at once, and holds back its agents' alerts until it is over
    interval: 1m
    input_series:
      - {series: 'fleetpulse_tenant_outage{tenant="acme", error_type="429"}', values: 1 1 1 0 0}
      - {series: 'fleetpulse_agent_failing{tenant="acme", agent="coder"}', values: 1x4}
      - {series: 'fleetpulse_worker_ready{instance="a"}', values: 1x4}
      - {series: 'fleetpulse_mutes{instance="a"}', values: 0 1x3}
      - series: fleetpulse_mute_end_timestamp_seconds{concern="tenant.outage", instance="a"}
        values: _ 3600x3
    promql_expr_test:
      - expr: *firing
        eval_time: 0m
        exp_samples:
          - {labels: '{alertname="FleetpulseTenantOutage"}', value: 1}
          - &failing {labels: '{alertname="FleetpulseAgentFailing", agent="coder"}', value: 1}
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 3m, exp_samples: []}
      - {expr: *firing, eval_time: 4m, exp_samples: [*failing]}

  - name: Lifting a mute just as the outage ends pages nobody
    interval: 1m
    input_series:
      - {series: 'fleetpulse_tenant_outage{tenant="acme", error_type="429"}', values: 1 0}
      - {series: 'fleetpulse_worker_ready{instance="a"}', values: 1 1}
      - {series: 'fleetpulse_mutes{instance="a"}', values: 1 0}
      - {series: 'fleetpulse_mute_end_timestamp_seconds{tenant="acme", instance="a"}', values: 3600 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}

  - name: An alert with a wait ends at once, and waits again after its mute
    interval: 1m
    input_series:
      - series: fleetpulse_agent_w_channel_score{tenant="acme", agent="coder", channel="gate"}
        values: 0.1x13
      - {series: 'fleetpulse_worker_ready{instance="a"}', values: 1x13}
      - {series: 'fleetpulse_mutes{instance="a"}', values: 0x5 1 1 0x5}
      - series: fleetpulse_mute_end_timestamp_seconds{concern="w.weak_channel", instance="a"}
        values: _x6 480 480 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: &channel
          - {labels: '{alertname="FleetpulseAgentChannelLow", agent="coder"}', value: 1}
      - {expr: *firing, eval_time: 6m, exp_samples: []}
      - {expr: *firing, eval_time: 12m, exp_samples: []}
      - {expr: *firing, eval_time: 13m, exp_samples: *channel}

  - name: Mass dormancy ends at once for a mute of its tenant or its concern, exported or not
    interval: 1m
    input_series:
      - {series: 'fleetpulse_partition_armed_agents{tenant="acme", partition="0"}', values: 9x6}
      - {series: 'fleetpulse_partition_dormant_agents{tenant="acme", partition="0"}', values: 9x6}
      - {series: 'fleetpulse_worker_ready{instance="a"}', values: 1x6}
      - {series: 'fleetpulse_mutes{instance="a"}', values: 0 1 1 1 3}
      - series: fleetpulse_mute_end_timestamp_seconds{tenant="acme", instance="a"}
        values: _ 3600 stale
      - series: fleetpulse_mute_end_timestamp_seconds{concern="agent.dormant", instance="a"}
        values: _ _ 3600 stale
      - series: fleetpulse_mute_end_timestamp_seconds{tenant="acme", concern="agent.dormant", instance="a"}
        values: _ _ _ 3600 stale
      - series: fleetpulse_mute_end_timestamp_seconds{tenant="other", instance="a"}
        values: _x4 3600
      - series: fleetpulse_mute_end_timestamp_seconds{tenant="acme", concern="w.low", instance="a"}
        values: _x4 3600
      - series: fleetpulse_mute_end_timestamp_seconds{agent="coder", instance="a"}
        values: _x4 3600
    promql_expr_test:
      - expr: &mass_firing group by (alertname) (ALERTS{alertname="FleetpulseMassDormancy"})
        eval_time: 0m
        exp_samples: &mass [{labels: '{alertname="FleetpulseMassDormancy"}', value: 1}]
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - {expr: *firing, eval_time: 3m, exp_samples: []}
      - {expr: *firing, eval_time: 4m, exp_samples: *mass}

  - name: A muted agent counts as neither dormant nor armed
    interval: 1m
    input_series:
      # Five of five; then, without coder, four of four, five of ten and five of eleven.
      - series: fleetpulse_partition_armed_agents{tenant="acme", partition="0"}
        values: 5 5 11 12
      - series: fleetpulse_partition_dormant_agents{tenant="acme", partition="0"}
        values: 5 5 6 6
      - {series: 'fleetpulse_agent_dormant{tenant="acme", agent="coder"}', values: 1x3}
      - {series: 'fleetpulse_worker_ready{instance="a"}', values: 1x3}
      - {series: 'fleetpulse_mutes{instance="a"}', values: 0 1 1 1}
      - series: fleetpulse_mute_end_timestamp_seconds{tenant="acme", agent="coder", instance="a"}
        values: _ 3600x2
    promql_expr_test:
      - {expr: *mass_firing, eval_time: 0m, exp_samples: *mass}
      - {expr: *mass_firing, eval_time: 1m, exp_samples: []}
      - {expr: *mass_firing, eval_time: 2m, exp_samples: *mass}
      - {expr: *mass_firing, eval_time: 3m, exp_samples: []}

  - name: No mute covers the monitor
    interval: 1m
    input_series:
      - {series: 'fleetpulse_lost_records_total{topic="actions"}', values: 1x2}
      - {series: 'fleetpulse_worker_ready{instance="a"}', values: 1x2}
      - {series: 'fleetpulse_partitions{instance="a"}', values: 1x2}
      - {series: 'fleetpulse_mute_end_timestamp_seconds{instance="a"}', values: 3600x2}
    promql_expr_test:
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="FleetpulseMonitorDown"}', value: 1}
          - {labels: '{alertname="FleetpulseMonitorStalled"}', value: 1}
          - {labels: '{alertname="FleetpulseRecordsLost"}', value: 1}
