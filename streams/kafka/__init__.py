"""Plain Kafka clients: topics, sending actions and reading events."""
