"""The agent stage and the tenant stage: the pure step, driven by Kafka partitions."""
