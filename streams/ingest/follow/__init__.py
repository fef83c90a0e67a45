"""Sending files to Kafka while they are being written."""
