"""The early warning against other change detectors, on simulated agents."""
