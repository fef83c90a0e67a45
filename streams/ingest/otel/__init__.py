"""OpenTelemetry traces, turned into actions."""
