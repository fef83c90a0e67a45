"""The `fleetpulse` command, one subcommand a file."""
