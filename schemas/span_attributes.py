"""What `RunStartProcessor` writes on spans, and the reader of traces looks for."""

START_SPAN = "fleetpulse.run_start"
"""The name of the empty span that reports a run's start. It is a child of the run's span."""

AGENT = "fleetpulse.agent"
RUN = "fleetpulse.run"
"""The id of the nearest run's span, in hex."""
ENCLOSING_RUNS = "fleetpulse.enclosing_runs"
"""The ids of the runs around that one, with commas between."""
