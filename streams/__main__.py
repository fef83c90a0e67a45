"""`python -m fleetpulse.streams`, the same as the `fleetpulse` command."""

from fleetpulse.streams.cli.main import main

if __name__ == "__main__":
    main()
