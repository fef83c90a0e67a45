"""The alerts about the monitor itself. No model declares them, and no mute covers them."""

from deploy.prometheus.text import AlertRule
from fleetpulse.scorers.declaration import Alert

RULES = (
    AlertRule(
        Alert(
            "FleetpulseMonitorDown",
            "No fleetpulse worker can be scraped.",
            "Prometheus reaches no worker, so every alert about the fleet stays as it was.",
            severity="critical",
            for_minutes=2,
        ),
        "Read the error on Prometheus's Targets page, then the workers' last log lines.",
        ['absent(up{job="fleetpulse"} == 1)'],
    ),
    AlertRule(
        Alert(
            "FleetpulseMonitorStalled",
            "Part of the fleet is not being watched.",
            "The clocks of {count} partitions have stood still for 5 minutes.",
            severity="critical",
            for_minutes=2,
        ),
        "Run fleetpulse doctor, and look for a worker that is not ready.",
        [
            # It counts the clocks that move, so a partition that nobody holds is stalled too.
            "max(last_over_time(fleetpulse_partitions[3m]))",
            "- (count(count by (partition) (changes(fleetpulse_clock_timestamp_seconds[3m]) > 0))"
            " or vector(0))",
            "> 0",
        ],
    ),
    AlertRule(
        Alert(
            "FleetpulseActionsRefused",
            "Actions are being refused.",
            "{percent} of the actions of the last 10 minutes became dead letters.",
            for_minutes=5,
        ),
        "Run fleetpulse tail --dead-letters --from-start, and fix the sender.",
        [
            "sum(rate(fleetpulse_actions_refused_total[10m]))",
            "/ (sum(rate(fleetpulse_actions_refused_total[10m]))"
            " + sum(rate(fleetpulse_actions_total[10m])))",
            "> 0.01",
        ],
    ),
    AlertRule(
        Alert(
            "FleetpulseRecordsLost",
            "Kafka deleted records before they were scored.",
            "A worker found a gap in {{{{ $labels.topic }}}} in the last hour.",
        ),
        "Find the offsets in the worker's log, and check the topic's retention.",
        [
            "max by (topic) (",
            "  increase(fleetpulse_lost_records_total[1h]) > 0",
            # A worker that was down finds the gap before its first scrape, so no rise is seen.
            "  or (fleetpulse_lost_records_total > 0"
            " unless fleetpulse_lost_records_total offset 1h)",
            ")",
        ],
    ),
)
