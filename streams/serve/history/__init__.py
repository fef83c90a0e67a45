"""The transitions of the last 90 days, in an embedded index that is rebuilt from Kafka."""
