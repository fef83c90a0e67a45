"""Plain Kafka clients: topics, the producer of actions, and consumers."""
