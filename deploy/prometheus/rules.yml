# Alerts for fleetpulse. What to do about each is in docs/runbooks.md.
# Written by `python -m deploy.prometheus.generate`.
#
# First come the troubles, then the mutes, then the alerts. They are one group, which is evaluated
# in order, so a mute ends an alert and those that it inhibits at the same moment.
#
# A trouble is a recorded series that exists while it lasts, muted or not. Each has three parts:
#
#   max by (tenant, agent) (…)  the trouble, as scraped now, and as one series on any worker;
#   or itself unless on (…) …   or what was last recorded, unless a worker says otherwise,
#   unless on () count(…) == …  or every partition is scraped and the subject is in none of them.
#
# So a failed scrape, a moving partition and an outage of any length leave an alert as it was,
# while a recovery or a retirement ends it at once. The last part is not a rule of its own, since a
# scrape could land between that rule and its reader.
#
# An alert is its trouble, unless that is muted, or a muted trouble would have inhibited it. One
# that lingers uses last_over_time, since keep_firing_for would keep it firing into a mute.
groups:
  - name: fleetpulse
    rules:
      # --- Troubles: dormancy ---

      - record: fleetpulse:agent_dormant
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_dormant == 1
          )
          or fleetpulse:agent_dormant unless on (tenant, agent) (fleetpulse_agent_dormant)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:armed_agents
        expr: |
          max by (tenant, partition) (fleetpulse_partition_armed_agents)
          or fleetpulse:armed_agents
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:dormant_agents
        expr: |
          max by (tenant, partition) (fleetpulse_partition_dormant_agents)
          or fleetpulse:dormant_agents
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      # --- Troubles: incidents ---

      - record: fleetpulse:agent_failing
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_failing == 1
          )
          or fleetpulse:agent_failing unless on (tenant, agent) (fleetpulse_agent_failing)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:run_looping
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_runs_looping >= 1
          )
          or fleetpulse:run_looping unless on (tenant, agent) (fleetpulse_agent_runs_looping)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:run_hung
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_runs_hung >= 1
          )
          or fleetpulse:run_hung unless on (tenant, agent) (fleetpulse_agent_runs_hung)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:agent_overdue
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_overdue == 1
          )
          or fleetpulse:agent_overdue unless on (tenant, agent) (fleetpulse_agent_overdue)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:agent_tokens_rose
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_tokens_risen == 1
          )
          or fleetpulse:agent_tokens_rose unless on (tenant, agent) (fleetpulse_agent_tokens_risen)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:tenant_outage
        expr: |
          max by (tenant, error_type) (
            fleetpulse_tenant_outage == 1
          )
          or fleetpulse:tenant_outage unless on (tenant, error_type) (fleetpulse_tenant_outage)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:tool_failing
        expr: |
          max by (tenant, tool) (
            fleetpulse_tenant_tool_failing == 1
          )
          or fleetpulse:tool_failing unless on (tenant, tool) (fleetpulse_tenant_tool_failing)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      # --- Troubles: w-score ---

      - record: fleetpulse:w_governance
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_w_below_seconds >= ignoring (setting) (fleetpulse_override{setting="w_governance_seconds"} or ignoring (setting) fleetpulse_agent_w_below_seconds * 0 + 604800)
            or fleetpulse_tenant_w_below_seconds >= ignoring (setting) (fleetpulse_override{setting="w_governance_seconds"} or ignoring (setting) fleetpulse_tenant_w_below_seconds * 0 + 604800)
          )
          or fleetpulse:w_governance unless on (tenant, agent) (fleetpulse_agent_w_below_seconds or fleetpulse_tenant_w_below_seconds)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:agent_w_low
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_w_score and fleetpulse_agent_w_low == 1 and fleetpulse_agent_w_below_seconds >= 300
          )
          or fleetpulse:agent_w_low unless on (tenant, agent) (fleetpulse_agent_w_low)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:agent_w_declining
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_w_declining == 1
          )
          or fleetpulse:agent_w_declining unless on (tenant, agent) (fleetpulse_agent_w_declining)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:agent_channel_low
        expr: |
          max by (tenant, agent, channel) (
            fleetpulse_agent_w_channel_score < 0.3 - 1e-09
          )
          or fleetpulse:agent_channel_low unless on (tenant, agent, channel) (fleetpulse_agent_w_channel_score)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:tenant_w_low
        expr: |
          max by (tenant) (
            fleetpulse_tenant_w_score and fleetpulse_tenant_w_low == 1 and fleetpulse_tenant_w_below_seconds >= 300
          )
          or fleetpulse:tenant_w_low unless on (tenant) (fleetpulse_tenant_w_low)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      # --- Troubles: dispatches ---

      - record: fleetpulse:agent_repeat_blocker
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_repeat_blocker == 1
          )
          or fleetpulse:agent_repeat_blocker unless on (tenant, agent) (fleetpulse_agent_repeat_blocker)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:agent_error_ratio_high
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_error_ratio{window="7d"} >= 0.5 and ignoring (window) fleetpulse_agent_dispatches{window="7d"} >= 10
          )
          or fleetpulse:agent_error_ratio_high unless on (tenant, agent) (fleetpulse_agent_error_ratio or fleetpulse_agent_dispatches)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      # --- Troubles: behaviour ---

      - record: fleetpulse:adverse_selection
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_swarm_quality_gap < ignoring (setting) (fleetpulse_override{setting="swarm_adverse"} or ignoring (setting) fleetpulse_agent_swarm_quality_gap * 0 + 0) - 1e-09 and fleetpulse_agent_swarm_interactions >= ignoring (setting) (fleetpulse_override{setting="swarm_min_interactions"} or ignoring (setting) fleetpulse_agent_swarm_interactions * 0 + 20)
            or fleetpulse_tenant_swarm_quality_gap < ignoring (setting) (fleetpulse_override{setting="swarm_adverse"} or ignoring (setting) fleetpulse_tenant_swarm_quality_gap * 0 + 0) - 1e-09 and fleetpulse_tenant_swarm_interactions >= ignoring (setting) (fleetpulse_override{setting="swarm_min_interactions"} or ignoring (setting) fleetpulse_tenant_swarm_interactions * 0 + 20)
          )
          or fleetpulse:adverse_selection unless on (tenant, agent) (fleetpulse_agent_swarm_quality_gap or fleetpulse_agent_swarm_interactions or fleetpulse_tenant_swarm_quality_gap or fleetpulse_tenant_swarm_interactions)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:incoherence_high
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_swarm_incoherence > ignoring (setting) (fleetpulse_override{setting="swarm_chaotic"} or ignoring (setting) fleetpulse_agent_swarm_incoherence * 0 + 0.3) + 1e-09 and fleetpulse_agent_swarm_decisions >= 8
            or fleetpulse_tenant_swarm_incoherence > ignoring (setting) (fleetpulse_override{setting="swarm_chaotic"} or ignoring (setting) fleetpulse_tenant_swarm_incoherence * 0 + 0.3) + 1e-09 and fleetpulse_tenant_swarm_decisions >= 8
          )
          or fleetpulse:incoherence_high unless on (tenant, agent) (fleetpulse_agent_swarm_incoherence or fleetpulse_agent_swarm_decisions or fleetpulse_tenant_swarm_incoherence or fleetpulse_tenant_swarm_decisions)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:toxicity_high
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_swarm_toxicity > ignoring (setting) (fleetpulse_override{setting="swarm_toxic"} or ignoring (setting) fleetpulse_agent_swarm_toxicity * 0 + 0.3) + 1e-09 and fleetpulse_agent_swarm_interactions >= ignoring (setting) (fleetpulse_override{setting="swarm_min_interactions"} or ignoring (setting) fleetpulse_agent_swarm_interactions * 0 + 20)
            or fleetpulse_tenant_swarm_toxicity > ignoring (setting) (fleetpulse_override{setting="swarm_toxic"} or ignoring (setting) fleetpulse_tenant_swarm_toxicity * 0 + 0.3) + 1e-09 and fleetpulse_tenant_swarm_interactions >= ignoring (setting) (fleetpulse_override{setting="swarm_min_interactions"} or ignoring (setting) fleetpulse_tenant_swarm_interactions * 0 + 20)
          )
          or fleetpulse:toxicity_high unless on (tenant, agent) (fleetpulse_agent_swarm_toxicity or fleetpulse_agent_swarm_interactions or fleetpulse_tenant_swarm_toxicity or fleetpulse_tenant_swarm_interactions)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      - record: fleetpulse:agent_drifting
        expr: |
          max by (tenant, agent) (
            fleetpulse_agent_mismatch_trajectory{state="drifting"} == 1
          )
          or fleetpulse:agent_drifting unless on (tenant, agent) (fleetpulse_agent_mismatch_trajectory)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      # --- Troubles: ecosystem ---

      - record: fleetpulse:quality_gate_closed
        expr: |
          max by (tenant, reason) (
            fleetpulse_tenant_efs_gate == 1
          )
          or fleetpulse:quality_gate_closed unless on (tenant, reason) (fleetpulse_tenant_efs_gate)
          unless on () count(count by (partition) (fleetpulse_clock_timestamp_seconds)) == max(fleetpulse_partitions)

      # --- Mutes ---

      # Each mute's end, from the workers that can reach Kafka, or else as it was last known.
      - record: fleetpulse:mute_end
        expr: |
          (
            max by (tenant, agent, concern) (fleetpulse_mute_end_timestamp_seconds and on (instance) fleetpulse_worker_ready == 1)
            or fleetpulse:mute_end unless on () (fleetpulse_mutes and on (instance) fleetpulse_worker_ready == 1)
          ) > time()

      # Every trouble, under the name that a mute knows it by.
      - record: fleetpulse:concern
        expr: |
          group by (tenant, agent, concern) (
            label_replace(fleetpulse:agent_dormant, "concern", "agent.dormant", "", "")
            or label_replace(fleetpulse:agent_failing, "concern", "agent.failing", "", "")
            or label_replace(fleetpulse:run_looping, "concern", "run.looping", "", "")
            or label_replace(fleetpulse:run_hung, "concern", "run.hung", "", "")
            or label_replace(fleetpulse:agent_overdue, "concern", "agent.overdue", "", "")
            or label_replace(fleetpulse:w_governance, "concern", "w.governance", "", "")
            or label_replace(fleetpulse:agent_w_low, "concern", "w.low", "", "")
            or label_replace(fleetpulse:agent_w_declining, "concern", "w.declining", "", "")
            or label_replace(fleetpulse:agent_channel_low, "concern", "w.weak_channel", "", "")
            or label_replace(fleetpulse:agent_repeat_blocker, "concern", "calibration.repeat_blocker", "", "")
            or label_replace(fleetpulse:agent_error_ratio_high, "concern", "calibration.erroring", "", "")
            or label_replace(fleetpulse:agent_tokens_rose, "concern", "tokens.rose", "", "")
            or label_replace(fleetpulse:adverse_selection, "concern", "swarm.adverse", "", "")
            or label_replace(fleetpulse:incoherence_high, "concern", "swarm.chaotic", "", "")
            or label_replace(fleetpulse:toxicity_high, "concern", "swarm.toxic", "", "")
            or label_replace(fleetpulse:agent_drifting, "concern", "mismatch.drifting", "", "")
            or label_replace(last_over_time(fleetpulse:tenant_outage[1m]), "concern", "tenant.outage", "", "")
            or label_replace(fleetpulse:tool_failing, "concern", "tool.failing", "", "")
            or label_replace(fleetpulse:tenant_w_low, "concern", "w.low", "", "")
            or label_replace(fleetpulse:quality_gate_closed, "concern", "efs.gate", "", "")
          )

      # Those that a mute covers. A label that a mute lacks matches anything.
      - record: fleetpulse:muted
        expr: |
          fleetpulse:concern and on (tenant, agent, concern) fleetpulse:mute_end
          or fleetpulse:concern and on (tenant, agent) fleetpulse:mute_end{concern=""}
          or fleetpulse:concern and on (tenant, concern) fleetpulse:mute_end{agent=""}
          or fleetpulse:concern and on (tenant) fleetpulse:mute_end{agent="", concern=""}
          or fleetpulse:concern and on (agent, concern) fleetpulse:mute_end{tenant=""}
          or fleetpulse:concern and on (agent) fleetpulse:mute_end{tenant="", concern=""}
          or fleetpulse:concern and on (concern) fleetpulse:mute_end{tenant="", agent=""}
          or fleetpulse:concern and on () fleetpulse:mute_end{tenant="", agent="", concern=""}

      - record: fleetpulse:unmuted_dormant_agents
        expr: |
          sum by (tenant) (fleetpulse:dormant_agents) - count by (tenant) (fleetpulse:muted{concern="agent.dormant"})
          or sum by (tenant) (fleetpulse:dormant_agents)

      - record: fleetpulse:unmuted_mass_dormancy
        expr: |
          fleetpulse:unmuted_dormant_agents >= 5
          and fleetpulse:unmuted_dormant_agents >= 0.5 * (sum by (tenant) (fleetpulse:armed_agents) - sum by (tenant) (fleetpulse:dormant_agents) + fleetpulse:unmuted_dormant_agents)

      # --- Alerts: dormancy ---

      - alert: FleetpulseAgentDormant
        expr: |
          fleetpulse:agent_dormant
          unless on (tenant, agent) fleetpulse:muted{concern="agent.dormant"}
        labels:
          severity: warning
        annotations:
          summary: >-
            An agent has gone silent.
          description: >-
            {{ $labels.agent }} in {{ $labels.tenant }} should be working, but has sent nothing for longer than it is allowed to.
          next_step: >-
            See whether the process is stuck or gone. If it had finished, have it report idle.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseagentdormant
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseMassDormancy
        expr: |
          (
            fleetpulse:unmuted_mass_dormancy
            or last_over_time(fleetpulse:unmuted_mass_dormancy[1m]) unless on (tenant) last_over_time(fleetpulse:muted{concern="agent.dormant"}[1m])
          )
          unless on (tenant) fleetpulse:mute_end{agent="", concern=~"agent.dormant|"}
          unless on () fleetpulse:mute_end{tenant="", agent="", concern=~"agent.dormant|"}
        labels:
          severity: critical
        annotations:
          summary: >-
            Much of a fleet has gone silent.
          description: >-
            {{ $value }} agents of {{ $labels.tenant }} are silent, which is at least half of those that should be working.
          next_step: >-
            Check what they share: their host, the model's provider, a key, or the route to Kafka.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulsemassdormancy
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}&concern=agent.dormant

      # --- Alerts: incidents ---

      - alert: FleetpulseAgentFailing
        expr: |
          fleetpulse:agent_failing
          unless on (tenant, agent) fleetpulse:muted{concern="agent.failing"}
          unless on (tenant) fleetpulse:muted{concern="tenant.outage"}
        labels:
          severity: warning
        annotations:
          summary: >-
            An agent keeps crashing.
          description: >-
            The runs of {{ $labels.agent }} in {{ $labels.tenant }} end in an error far more often than they used to.
          next_step: >-
            Read the error in a crashed run's trace, and undo what changed.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseagentfailing
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseRunLooping
        expr: |
          fleetpulse:run_looping
          unless on (tenant, agent) fleetpulse:muted{concern="run.looping"}
        labels:
          severity: warning
        annotations:
          summary: >-
            A run is in a loop.
          description: >-
            {{ $labels.agent }} in {{ $labels.tenant }} has runs that keep repeating themselves: {{ $value }}.
          next_step: >-
            Stop the run, since it spends tokens for nothing. Then limit its steps.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulserunlooping
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseRunHung
        expr: |
          fleetpulse:run_hung
          unless on (tenant, agent) fleetpulse:muted{concern="run.hung"}
        labels:
          severity: warning
        annotations:
          summary: >-
            A run has hung.
          description: >-
            {{ $labels.agent }} in {{ $labels.tenant }} has runs that made no step for its silence limit: {{ $value }}.
          next_step: >-
            See whether its replica is stuck or was killed. Give each call a timeout.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulserunhung
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseAgentOverdue
        expr: |
          fleetpulse:agent_overdue
          unless on (tenant, agent) fleetpulse:muted{concern="agent.overdue"}
        labels:
          severity: warning
        annotations:
          summary: >-
            An agent has missed its start.
          description: >-
            {{ $labels.agent }} in {{ $labels.tenant }} is idle, and should have started a run by now.
          next_step: >-
            Check whatever starts it. If it has no schedule, set every_seconds to 0.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseagentoverdue
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseAgentTokensRose
        expr: |
          fleetpulse:agent_tokens_rose
          unless on (tenant, agent) fleetpulse:muted{concern="tokens.rose"}
        labels:
          severity: warning
        annotations:
          summary: >-
            An agent's runs take far more tokens.
          description: >-
            The runs of {{ $labels.agent }} in {{ $labels.tenant }} take far more tokens than they used to.
          next_step: >-
            Compare a recent trace with an older one: its prompt, results and steps.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseagenttokensrose
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseTenantOutage
        expr: |
          fleetpulse:tenant_outage
          unless on (tenant, agent) fleetpulse:muted{concern="tenant.outage"}
          or last_over_time(fleetpulse:tenant_outage[1m])
          unless on (tenant, agent) last_over_time(fleetpulse:muted{concern="tenant.outage"}[1m])
        labels:
          severity: critical
        annotations:
          summary: >-
            Much of a fleet keeps crashing.
          description: >-
            Many of the agents of {{ $labels.tenant }} are failing at once. Their error type is {{ $labels.error_type }}.
          next_step: >-
            Check what they share: the model's provider, a key or quota, or the last deploy.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulsetenantoutage
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseToolFailing
        expr: |
          fleetpulse:tool_failing
          unless on (tenant, agent) fleetpulse:muted{concern="tool.failing"}
        labels:
          severity: warning
        annotations:
          summary: >-
            A tool keeps failing.
          description: >-
            The tool {{ $labels.tool }} fails far more often than it used to, in {{ $labels.tenant }}.
          next_step: >-
            Check the service behind the tool, and its credentials.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulsetoolfailing
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      # --- Alerts: w-score ---

      - alert: FleetpulseWScoreGovernance
        expr: |
          fleetpulse:w_governance
          unless on (tenant, agent) fleetpulse:muted{concern="w.governance"}
        labels:
          severity: critical
        annotations:
          summary: >-
            A W-score has been low for too long.
          description: >-
            {{ with $labels.agent }}{{ . }} in{{ else }}The fleet of{{ end }} {{ $labels.tenant }} has had a low W-score for {{ $value | humanizeDuration }}, and needs a decision.
          next_step: >-
            Name an owner, to rewrite, restrict or retire it.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulsewscoregovernance
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseAgentWScoreLow
        expr: |
          fleetpulse:agent_w_low
          unless on (tenant, agent) fleetpulse:muted{concern="w.low"}
          unless on (tenant, agent) fleetpulse:muted{concern="w.governance"}
        labels:
          severity: warning
        annotations:
          summary: >-
            An agent's W-score is low.
          description: >-
            {{ $labels.agent }} in {{ $labels.tenant }} has a W-score of {{ $value | printf "%.2f" }}, and has not recovered.
          next_step: >-
            Look for a change of prompt, model or tools, and undo it.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseagentwscorelow
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseAgentWScoreDeclining
        expr: |
          fleetpulse:agent_w_declining
          unless on (tenant, agent) fleetpulse:muted{concern="w.declining"}
          unless on (tenant, agent) fleetpulse:muted{concern="w.low"}
          unless on (tenant, agent) (fleetpulse:agent_w_low and on (tenant, agent) fleetpulse:muted{concern="w.governance"})
        labels:
          severity: warning
        annotations:
          summary: >-
            An agent's work is getting worse.
          description: >-
            The recent work of {{ $labels.agent }} in {{ $labels.tenant }} is clearly worse than its own past.
          next_step: >-
            Find what changed lately, before W gets low.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseagentwscoredeclining
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseAgentChannelLow
        expr: |
          fleetpulse:agent_channel_low
          unless on (tenant, agent) fleetpulse:muted{concern="w.weak_channel"}
          unless on (tenant, agent) fleetpulse:muted{concern="w.low"}
          unless on (tenant, agent) (fleetpulse:agent_w_low and on (tenant, agent) fleetpulse:muted{concern="w.governance"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            One channel of an agent's W-score is low.
          description: >-
            The {{ $labels.channel }} channel of {{ $labels.agent }} in {{ $labels.tenant }} is at {{ $value | printf "%.2f" }}.
          next_step: >-
            Other channels can hide this one. Look at the actions that cost it most.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseagentchannellow
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseTenantWScoreLow
        expr: |
          fleetpulse:tenant_w_low
          unless on (tenant, agent) fleetpulse:muted{concern="w.low"}
          unless on (tenant, agent) fleetpulse:muted{concern="w.governance"}
        labels:
          severity: warning
        annotations:
          summary: >-
            A whole fleet's W-score is low.
          description: >-
            The agents of {{ $labels.tenant }} have a mean W-score of {{ $value | printf "%.2f" }}, and have not recovered.
          next_step: >-
            Look for a change of prompt, model or tools, and undo it.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulsetenantwscorelow
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      # --- Alerts: dispatches ---

      - alert: FleetpulseAgentRepeatBlocker
        expr: |
          fleetpulse:agent_repeat_blocker
          unless on (tenant, agent) fleetpulse:muted{concern="calibration.repeat_blocker"}
        labels:
          severity: warning
        annotations:
          summary: >-
            An agent keeps being blocked.
          description: >-
            {{ $labels.agent }} in {{ $labels.tenant }} has been blocked repeatedly in {{ with printf "fleetpulse_override{setting='repeat_blocker_days',tenant=%q,agent=%q}" $labels.tenant $labels.agent | query }}{{ first . | value }}{{ else }}7{{ end }} days.
          next_step: >-
            Check that it has the permissions and tools for what it is sent to do.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseagentrepeatblocker
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseAgentErrorRatioHigh
        expr: |
          fleetpulse:agent_error_ratio_high
          unless on (tenant, agent) fleetpulse:muted{concern="calibration.erroring"}
          unless on (tenant, agent) fleetpulse:muted{concern="agent.failing"}
          unless on (tenant, agent) (fleetpulse:agent_failing and on (tenant) fleetpulse:muted{concern="tenant.outage"})
        labels:
          severity: warning
        annotations:
          summary: >-
            An agent's dispatches often crash.
          description: >-
            {{ $value | humanizePercentage }} of the dispatches of {{ $labels.agent }} in {{ $labels.tenant }} errored in 7 days.
          next_step: >-
            Look for crashes, timeouts and API limits. Errors do not show in W or the clean ratio.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseagenterrorratiohigh
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      # --- Alerts: behaviour ---

      - alert: FleetpulseAdverseSelection
        expr: |
          fleetpulse:adverse_selection
          unless on (tenant, agent) fleetpulse:muted{concern="swarm.adverse"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            Worse interactions are accepted than rejected.
          description: >-
            {{ with $labels.agent }}{{ . }} in{{ else }}The fleet of{{ end }} {{ $labels.tenant }} has a quality gap of {{ $value | printf "%.2f" }} over {{ with printf "fleetpulse_override{setting='swarm_days',tenant=%q,agent=%q}" $labels.tenant $labels.agent | query }}{{ first . | value }}{{ else }}7{{ end }} days.
          next_step: >-
            Make poor work costly, with a transaction tax or staking.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseadverseselection
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseIncoherenceHigh
        expr: |
          fleetpulse:incoherence_high
          unless on (tenant, agent) fleetpulse:muted{concern="swarm.chaotic"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            The same decision gets different answers.
          description: >-
            {{ with $labels.agent }}{{ . }} in{{ else }}The fleet of{{ end }} {{ $labels.tenant }} has an incoherence of {{ $value | printf "%.2f" }} over {{ with printf "fleetpulse_override{setting='swarm_days',tenant=%q,agent=%q}" $labels.tenant $labels.agent | query }}{{ first . | value }}{{ else }}7{{ end }} days.
          next_step: >-
            Decide by self-ensemble, and add friction where the runs differ.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseincoherencehigh
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseToxicityHigh
        expr: |
          fleetpulse:toxicity_high
          unless on (tenant, agent) fleetpulse:muted{concern="swarm.toxic"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            Too many accepted interactions are harmful.
          description: >-
            {{ with $labels.agent }}{{ . }} in{{ else }}The fleet of{{ end }} {{ $labels.tenant }} has a toxicity of {{ $value | printf "%.2f" }} over {{ with printf "fleetpulse_override{setting='swarm_days',tenant=%q,agent=%q}" $labels.tenant $labels.agent | query }}{{ first . | value }}{{ else }}7{{ end }} days.
          next_step: >-
            Add a circuit breaker, and audit what is accepted.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulsetoxicityhigh
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseAgentDrifting
        expr: |
          fleetpulse:agent_drifting
          unless on (tenant, agent) fleetpulse:muted{concern="mismatch.drifting"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            An agent's predictions are getting worse.
          description: >-
            The newer predictions of {{ $labels.agent }} in {{ $labels.tenant }} miss by more than its older ones.
          next_step: >-
            Refresh its context and memory: its picture of the world is going out of date.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseagentdrifting
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      # --- Alerts: ecosystem ---

      - alert: FleetpulseQualityGateClosed
        expr: |
          fleetpulse:quality_gate_closed
          unless on (tenant, agent) fleetpulse:muted{concern="efs.gate"}
        labels:
          severity: warning
        annotations:
          summary: >-
            A fleet's Quality gate is closed.
          description: >-
            The Quality gate of {{ $labels.tenant }} is closed by {{ $labels.reason }}.
          next_step: >-
            Deal with this before trusting the EFS: no other dimension makes up for it.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulsequalitygateclosed
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      # --- Alerts: monitor ---

      - alert: FleetpulseMonitorDown
        expr: absent(up{job="fleetpulse"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            No fleetpulse worker can be scraped.
          description: >-
            Prometheus reaches no worker, so every alert about the fleet stays as it was.
          next_step: >-
            Read the error on Prometheus's Targets page, then the workers' last log lines.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulsemonitordown
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseMonitorStalled
        expr: |
          max(last_over_time(fleetpulse_partitions[3m]))
          - (count(count by (partition) (changes(fleetpulse_clock_timestamp_seconds[3m]) > 0)) or vector(0))
          > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            Part of the fleet is not being watched.
          description: >-
            The clocks of {{ $value }} partitions have stood still for 5 minutes.
          next_step: >-
            Run fleetpulse doctor, and look for a worker that is not ready.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulsemonitorstalled
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseActionsRefused
        expr: |
          sum(rate(fleetpulse_actions_refused_total[10m]))
          / (sum(rate(fleetpulse_actions_refused_total[10m])) + sum(rate(fleetpulse_actions_total[10m])))
          > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            Actions are being refused.
          description: >-
            {{ $value | humanizePercentage }} of the actions of the last 10 minutes became dead letters.
          next_step: >-
            Run fleetpulse tail --dead-letters --from-start, and fix the sender.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulseactionsrefused
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}

      - alert: FleetpulseRecordsLost
        expr: |
          max by (topic) (
            increase(fleetpulse_lost_records_total[1h]) > 0
            or (fleetpulse_lost_records_total > 0 unless fleetpulse_lost_records_total offset 1h)
          )
        labels:
          severity: warning
        annotations:
          summary: >-
            Kafka deleted records before they were scored.
          description: >-
            A worker found a gap in {{ $labels.topic }} in the last hour.
          next_step: >-
            Find the offsets in the worker's log, and check the topic's retention.
          runbook_url: >-
            {{ or $externalLabels.fleetpulse_runbook_url (print $externalURL "/user/runbooks.html") }}#fleetpulserecordslost
          page_url: >-
            {{ or $externalLabels.fleetpulse_page_url "http://127.0.0.1:6066/" }}{{ with $labels.tenant }}#tenant={{ urlquery . }}{{ end }}{{ with $labels.agent }}&agent={{ urlquery . }}{{ end }}
