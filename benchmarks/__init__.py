"""Measurements of fleetpulse beside its peers. Run them from the repository root."""
