"""A fleet at work on real Kafka while things die, compared with `score` on what it sent."""
