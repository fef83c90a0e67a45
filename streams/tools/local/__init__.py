"""A real Kafka on loopback, for trying fleetpulse and for its tests."""
