"""The names and numbers of deploy/prometheus/rules.yml and of Alertmanager's configuration.

No setting moves them. A test holds this file and those two together.
"""

LOW_SECONDS = 5 * 60
GOVERNANCE_SECONDS = 7 * 86_400
CHANNEL_LOW = 0.3
MASS_SHARE, MASS_AGENTS = 0.5, 5
ERROR_RATIO, MIN_DISPATCHES = 0.5, 10
WINDOW_DAYS = 7
TOXICITY, INCOHERENCE, ROUNDING = 0.3, 0.3, 1e-9
MIN_INTERACTIONS, MIN_DECISIONS = 20, 8

AGENT_LOW = "FleetpulseAgentWScoreLow"
TENANT_LOW = "FleetpulseTenantWScoreLow"
GOVERNANCE = "FleetpulseWScoreGovernance"
DECLINING = "FleetpulseAgentWScoreDeclining"
WEAK_CHANNEL = "FleetpulseAgentChannelLow"
DORMANT = "FleetpulseAgentDormant"
MASS_DORMANCY = "FleetpulseMassDormancy"
REPEAT_BLOCKER = "FleetpulseAgentRepeatBlocker"
ERRORING = "FleetpulseAgentErrorRatioHigh"
ADVERSE = "FleetpulseAdverseSelection"
TOXIC = "FleetpulseToxicityHigh"
INCOHERENT = "FleetpulseIncoherenceHigh"
DRIFTING = "FleetpulseAgentDrifting"
GATE_CLOSED = "FleetpulseQualityGateClosed"

ALERTS = (
    *(AGENT_LOW, TENANT_LOW, GOVERNANCE, DECLINING, WEAK_CHANNEL, DORMANT, MASS_DORMANCY),
    *(REPEAT_BLOCKER, ERRORING, ADVERSE, TOXIC, INCOHERENT, DRIFTING, GATE_CLOSED),
)
"""All but those about the monitor itself, of which a history says nothing."""

FOR_MINUTES = {WEAK_CHANNEL: 5, ADVERSE: 15, TOXIC: 15, INCOHERENT: 15, DRIFTING: 15}
KEEP_FIRING_MINUTES = {MASS_DORMANCY: 1}

INHIBITED_BY = {
    DORMANT: MASS_DORMANCY,
    AGENT_LOW: GOVERNANCE,
    TENANT_LOW: GOVERNANCE,
    DECLINING: AGENT_LOW,
    WEAK_CHANNEL: AGENT_LOW,
}
GROUP_WAIT_SECONDS, DORMANT_WAIT_SECONDS = 30, 120
"""Alertmanager holds a new alert this long, so one that is inhibited meanwhile is never sent."""
